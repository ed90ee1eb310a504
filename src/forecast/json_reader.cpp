#include <algorithm>
#include <array>

#include <boost/json/monotonic_resource.hpp>
#include <boost/json/parser.hpp>

#include "base/json.hpp"
#include "base/text.hpp"
#include "forecast/readers.hpp"

namespace berth::forecast {
namespace {

constexpr std::array<std::string_view, 6> statuses{"completed", "queued",    "in_progress",
                                                   "waiting",   "requested", "pending"};

std::string labels_of(JsonView labels) {
  return labels.json().is_array() ? join(labels.strings(), ",") : labels.scalar();
}

/// GitHub gives a job that was cancelled in the queue a start time too, but no runner.
bool never_started(JsonView job) {
  if (!job["started_at"]) return true;
  if (job["conclusion"].view() == "success" || !job["steps"].array().empty()) return false;
  const bool tells = job.object().contains("runner_id") || job.object().contains("runner_name");
  return tells && job["runner_id"].integer() == 0 && job["runner_name"].view().empty();
}

Result<> add_github_job(JsonView job, std::int64_t line, TraceBuilder& builder) {
  const auto id = job["id"].optional_integer();
  const auto leave_out = [](std::int64_t& count) {
    ++count;
    return Result<>();
  };
  const auto refuse = [&](std::string_view why) {
    return fail(formatted("line {}: {}{}", line, id ? formatted("job {}: ", *id) : "", why));
  };
  const std::string status = lowercase(trim(job["status"].string("completed")));
  if (!std::ranges::contains(statuses, status))
    return refuse(formatted("status \"{}\" is not one of GitHub's", printable(status, 40)));
  LeftOut& left_out = builder.left_out();
  if (status != "completed" || !job["completed_at"]) {
    if (!id) return leave_out(left_out.unfinished);
    builder.note_unfinished(*id);
    return {};
  }
  if (id && !builder.is_new(*id)) return leave_out(left_out.repeated);
  if (lowercase(job["conclusion"].view()) == "skipped") return leave_out(left_out.skipped);
  if (never_started(job)) return leave_out(left_out.never_started);

  std::array<Time, 3> times;
  constexpr std::array names{"created_at", "started_at", "completed_at"};
  for (std::size_t index = 0; index < names.size(); ++index) {
    const std::string text = job[names[index]].scalar();
    const auto stamp = parse_stamp(text);
    if (!stamp || stamp->day_first != stamp->month_first || !stamp->has_clock)
      return refuse(
          formatted("{} \"{}\" is not a timestamp such as 2026-03-18T09:30:00Z", names[index], printable(text, 60)));
    times[index] = *stamp->day_first - stamp->offset.value_or(0s);
  }
  const auto [created, started, completed] = times;
  if (completed < started && job["conclusion"].view() == "success") return refuse("completed_at is before started_at");
  if (completed < started) return leave_out(left_out.never_started);
  // A re-run lists the jobs that it did not run again, with new IDs and their old times.
  if (completed < created) return leave_out(left_out.repeated);
  if (!job["labels"].json().is_array() && !job["labels"].json().is_string()) return refuse("labels is missing");
  const std::string labels = labels_of(job["labels"]);
  // A job that asks only for a runner group has no labels, and so matches no pool.
  return builder.add({.number = line,
                      .queued_at = job["created_at"].scalar(),
                      .labels = labels.empty() ? std::string_view("(no label)") : labels,
                      .seconds = std::chrono::duration<double>(completed - started).count()});
}

Result<> add_object(JsonView object, std::int64_t line, TraceBuilder& builder) {
  std::array<JsonView, 3> fields;
  for (const auto& member : object.object()) {
    if (const auto column = column_of(member.key())) fields[static_cast<std::size_t>(*column)] = member.value();
  }
  const auto& [queued_at, duration, labels] = fields;
  if (!queued_at && !duration) {
    if (object["jobs"].json().is_array()) {
      for (const Json& job : object["jobs"].array()) {
        if (auto added = add_object(job, line, builder); !added) return added;
      }
      return {};
    }
    if (object.object().contains("completed_at") || object["run_id"]) return add_github_job(object, line, builder);
    if (object["workflow_runs"])
      return fail(formatted("line {}: this lists workflow runs; save each run's jobs_url instead", line));
    if (object["message"])
      return fail(formatted("line {}: GitHub gave an error in place of jobs: {}", line,
                            printable(object["message"].view(), 200)));
  }
  const bool is_number = duration.json().is_number();
  // An exponent would pass for a spreadsheet's rounding.
  const std::string time = queued_at.json().is_double() ? formatted("{:.10f}", queued_at.number()) : queued_at.scalar();
  return builder.add({.number = line,
                      .queued_at = trim_cell(time),
                      .duration = trim_cell(is_number ? "" : duration.scalar()),
                      .labels = labels_of(labels),
                      .seconds = is_number ? std::optional(duration.number()) : std::nullopt});
}

/// Cuts objects out of the stream, so that only one is parsed at a time.
class Splitter {
 public:
  explicit Splitter(TextStream* stream) : stream_(stream) {}

  [[nodiscard]] std::int64_t line() const { return line_; }

  /// Goes to the next object. False at the end.
  Result<bool> advance() {
    for (int next = stream_->peek(); next != '{'; next = stream_->peek()) {
      if (next == TextStream::end && open_arrays_ > 0) return fail("the file ends inside a list; it may be cut short");
      if (next == TextStream::end) return false;
      if (skip_remark()) continue;
      open_arrays_ += (next == '[' ? 1 : 0) - (next == ']' ? 1 : 0);
      std::size_t length = next == '[' || next == ']' || next == ',' ? 1 : space_at(stream_->ahead(3));
      if (length == 0 || open_arrays_ < 0) return fail("is not a JSON object");
      for (; length > 0; --length) take();
    }
    return true;
  }

  Result<> take_object(std::string& text) {
    text.clear();
    bool in_string = false;
    bool escaped = false;
    for (int depth = 0; depth > 0 || text.empty();) {
      const int next = take();
      if (next == TextStream::end || (in_string && next == '\n'))
        return fail(formatted("the JSON object that starts here {}",
                              in_string ? "has a string that is not closed" : "is not closed"));
      if (text.size() == max_object_bytes)
        return fail(formatted("the JSON object that starts here is larger than {} MiB", max_object_bytes >> 20U));
      text += static_cast<char>(next);
      if (!in_string) depth += (next == '{' ? 1 : 0) - (next == '}' ? 1 : 0);
      if (next == '"' && !escaped) in_string = !in_string;
      escaped = !escaped && next == '\\';
    }
    return {};
  }

 private:
  bool skip_remark() {
    if (!is_remark(stream_->ahead(3))) return false;
    for (const std::int64_t start = line_; line_ == start && take() != TextStream::end;) {
    }
    return true;
  }

  int take() {
    const int next = stream_->get();
    if (next == '\n' || (next == '\r' && stream_->peek() != '\n')) ++line_;
    return next;
  }

  TextStream* stream_;
  std::int64_t line_ = 1;
  std::int64_t open_arrays_ = 0;
};

}  // namespace

Result<> read_json(TextStream& stream, TraceBuilder& builder) {
  builder.assume_decimal_mark('.');
  Splitter splitter(&stream);
  const boost::json::parse_options leniency{.max_depth = max_json_depth,
                                            .allow_trailing_commas = true,
                                            .allow_invalid_utf8 = true,
                                            .allow_invalid_utf16 = true};
  for (std::string text;;) {
    const auto found = splitter.advance();
    const std::int64_t line = splitter.line();
    if (!found) return fail(formatted("line {}: {}", line, found.error()));
    if (!*found) return {};
    if (const auto taken = splitter.take_object(text); !taken)
      return fail(formatted("line {}: {}", line, taken.error()));

    const auto object = JsonAllowance(text.size()).parse(text, leniency);
    if (!object) return fail(formatted("line {}: the object that starts here is {}", line, object.error()));
    if (auto added = add_object(*object, line, builder); !added) return added;
  }
}

}  // namespace berth::forecast
