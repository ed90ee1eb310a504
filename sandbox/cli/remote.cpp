#include "sandbox/cli/remote.hpp"

#include <algorithm>
#include <cstdio>
#include <thread>

#include <unistd.h>

#include "base/text.hpp"
#include "net/files.hpp"
#include "net/loop.hpp"

namespace berth::sandbox {
namespace {

constexpr Duration redraw_interval = 100ms;
constexpr Duration plain_interval = 500ms;

using Row = std::vector<std::string>;

/// The first column is flush left, and the others flush right.
std::string table(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths(rows[0].size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Row& row : rows) {
    text += formatted("{:<{}}", row[0], widths[0]);
    for (std::size_t i = 1; i < row.size(); ++i) text += formatted("  {:>{}}", row[i], widths[i]);
    text += '\n';
  }
  return text;
}

std::string seconds(std::int64_t milliseconds) {
  return formatted("{:.1f}s", static_cast<double>(milliseconds) / 1000);
}

std::vector<Row> progress_rows(JsonView pools, JsonView report) {
  std::vector<Row> rows{{"POOL", "QUEUED", "RESERVED", "OFFERED", "RUNNING", "DONE"}};
  for (const JsonView pool : pools["pools"].array()) {
    const JsonView set = report["scaleSets"][pool["scaleSet"].view()];
    Row& row = rows.emplace_back(Row{pool["name"].string()});
    for (const std::int64_t count :
         {set["queued"].integer() + set["assigned"].integer(), pool["reserved"].integer(), set["advertised"].integer(),
          set["running"].integer(), set["succeeded"].integer() + set["failed"].integer()}) {
      row.push_back(std::to_string(count));
    }
  }
  return rows;
}

std::string plain_line(const std::vector<Row>& rows) {
  std::vector<std::string> pools;
  for (std::size_t pool = 1; pool < rows.size(); ++pool) {
    std::string& text = pools.emplace_back(rows[pool][0] + ":");
    for (std::size_t i = 1; i < rows[0].size(); ++i) text += formatted(" {} {}", lowercase(rows[0][i]), rows[pool][i]);
  }
  return join(pools, " | ");
}

std::string summary(JsonView pools, JsonView report, Duration elapsed) {
  std::vector<Row> rows{{"POOL", "SUCCEEDED", "FAILED", "REQUEUED", "PEAK OFFER", "QUEUE P50", "QUEUE P95"}};
  for (const JsonView pool : pools["pools"].array()) {
    const JsonView set = report["scaleSets"][pool["scaleSet"].view()];
    Row& row = rows.emplace_back(Row{pool["name"].string()});
    for (const char* name : {"succeeded", "failed", "requeued", "peakAdvertised"}) {
      row.push_back(std::to_string(set[name].integer()));
    }
    for (const char* name : {"queueTimeP50Ms", "queueTimeP95Ms"}) row.push_back(seconds(set[name].integer()));
  }
  const JsonView jobs = report["jobs"];
  std::string text = formatted("\n{}\n{} succeeded, {} failed and {} requeued in {}.\n", table(rows),
                               counted(jobs["succeeded"].integer(), "job"), jobs["failed"].integer(),
                               jobs["requeued"].integer(), seconds(elapsed.count()));
  for (const std::string& cause : report["failures"].strings()) text += formatted("  {}\n", printable(cause));
  return text;
}

void print(const std::string& text) {
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
}

/// A table that is drawn over itself on a terminal, and elsewhere a line for each change.
class Display {
 public:
  void show(const std::vector<Row>& rows, Duration elapsed, bool last) {
    if (rows == shown_) return;
    if (terminal_) {
      print((shown_.empty() ? "" : formatted("\x1b[{}A\x1b[J", shown_.size())) + table(rows));
    } else if (last || shown_.empty() || elapsed - shown_at_ >= plain_interval) {
      print(formatted("{:>6}  {}\n", seconds(elapsed.count()), plain_line(rows)));
    } else {
      return;
    }
    shown_ = rows;
    shown_at_ = elapsed;
  }

 private:
  bool terminal_ = ::isatty(STDOUT_FILENO) != 0;
  std::vector<Row> shown_;
  Duration shown_at_{};
};

std::unexpected<CommandError> failed(std::string message, ExitCode code = failure) {
  return std::unexpected(CommandError{code, std::move(message)});
}

}  // namespace

std::expected<Json, CommandError> call_sandbox(const std::string& dir, const std::string& path, const Json& body) {
  const auto environment = net::read_file(dir + "/env.json").and_then(parse_json);
  if (!environment) return failed(formatted("no sandbox is up in {}", dir));
  net::HttpClient client;
  const net::Reply reply = net::run_until_done(
      client.send({.method = body.is_null() ? "GET" : "POST",
                   .url = JsonView(*environment)["controlUrl"].string() + path,
                   .body = body.is_null() ? "" : to_text(body),
                   .transport = std::make_shared<const net::Transport>(net::Transport{.proxy = ""})}));
  if (!reply) return failed(formatted("the sandbox in {} does not answer: {}", dir, reply.error().message));
  Json answer = parse_json(reply->body).value_or(Json());
  if (reply->ok()) return answer;
  return failed(JsonView(answer)["error"].string(printable(reply->body)), reply->status == 400 ? bad_usage : failure);
}

std::expected<void, CommandError> watch_progress(const std::string& dir, std::optional<Duration> timeout) {
  const Time start = net::now();
  Display display;
  while (true) {
    const auto pools = call_sandbox(dir, "/pools");
    if (!pools) return std::unexpected(pools.error());
    const auto report = call_sandbox(dir, "/report");
    if (!report) return std::unexpected(report.error());

    const JsonView jobs = JsonView(*report)["jobs"];
    const std::int64_t left = jobs["queued"].integer() + jobs["assigned"].integer() + jobs["running"].integer();
    const Duration elapsed = net::now() - start;
    const bool last = left == 0 || (timeout && elapsed >= *timeout);
    display.show(progress_rows(*pools, *report), elapsed, last);
    if (!last) {
      std::this_thread::sleep_for(redraw_interval);
      continue;
    }
    print(summary(*pools, *report, elapsed));
    if (left > 0) return failed(formatted("{} did not end within {}", counted(left, "job"), format_duration(*timeout)));
    if (jobs["failed"].integer() > 0) return failed(counted(jobs["failed"].integer(), "job") + " failed");
    return {};
  }
}

}  // namespace berth::sandbox
