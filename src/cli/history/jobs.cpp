// `berth jobs`: the latest jobs, a line each.

#include "base/text.hpp"
#include "cli/flags.hpp"
#include "cli/history/source.hpp"
#include "cli/output.hpp"
#include "history/reports/story.hpp"
#include "net/loop.hpp"

namespace berth::cli {
namespace {

using history::Record;

struct JobsSettings {
  kube::ConfigChoice cluster;
  std::string location;
  history::Query query;
  std::int64_t limit = 1000;
  std::string format;
};

std::string cell_for(std::string_view text, std::size_t limit = 100) {
  return text.empty() ? "unknown" : printable(text, limit);
}

std::vector<std::string> row_of(const Record& record, Time now) {
  const history::PoolName pool(record.pool);
  const history::PodRecord* runner = record.pod("runner");
  const bool has_started = record.started_at || !record.runner.empty();
  std::string_view cause = record.is_open() && record.silent_at ? "(node silent)" : "-";
  if (record.neglected_since(now)) cause = "(no news)";
  if (record.fate() != nullptr) cause = history::name_of(record.fate()->cause);
  const auto length = [](std::optional<Duration> known) { return known ? history::rounded(*known) : "unknown"; };
  const auto so_far = [&](std::optional<Time> since) {
    return since ? history::rounded(now - *since) + "+" : "unknown";
  };
  std::string waited = record.outcome == history::Outcome::waiting ? so_far(record.queued_at) : length(record.waited());
  std::string ran = record.outcome == history::Outcome::running ? so_far(record.started_at) : length(record.ran());
  if (!has_started && !record.is_open()) waited = "-";
  return {format_time(record.first_seen()),
          pool.space + "/" + pool.name,
          cell_for(record.repository),
          cell_for(record.name, 48),
          std::string(to_text(record.outcome)),
          std::string(cause),
          std::move(waited),
          has_started ? std::move(ran) : "-",
          has_started ? cell_for(record.runner) : "-",
          has_started ? cell_for(runner != nullptr ? runner->node : "") : "-"};
}

ExitCode list_jobs(const JobsSettings& settings) {
  const auto archive = open_history(settings.location, settings.cluster, settings.query);
  if (!archive) return archive.error();
  const auto page = net::run_until_done((*archive)->find_all(settings.query, settings.limit));
  if (!page) return complain(failure, page.error());
  if (settings.format != "table") {
    JsonArray items;
    for (const Record& record : page->records) items.emplace_back(describe(record));
    print(to_format(JsonObject{{"items", std::move(items)}, {"more", !page->cursor.empty()}}, settings.format));
    return success;
  }
  if (page->records.empty() && settings.location.empty()) complain(success, deleted_pools_note);
  if (page->records.empty()) return complain(success, "no job matches since " + format_time(*settings.query.since));
  std::vector<std::vector<std::string>> rows{
      {"QUEUED", "POOL", "REPOSITORY", "JOB", "OUTCOME", "CAUSE", "WAITED", "RAN", "RUNNER", "NODE"}};
  for (const Record& record : page->records) rows.push_back(row_of(record, net::wall_time()));
  print(to_table(rows));
  return page->cursor.empty() ? success : complain(success, "there are earlier ones; raise --limit");
}

}  // namespace

Command jobs_command() {
  const auto settings = std::make_shared<JobsSettings>();
  Command command{.name = "jobs",
                  .summary = "List jobs, newest first, with their waits and outcomes",
                  .action = [settings] { return list_jobs(*settings); }};
  command.add(reading_history_flag(&settings->location));
  add_query_flags(command, &settings->query, "24h");
  command.add(text_flag("--search", "TEXT", "Only jobs with this in their repository, workflow or name",
                        &settings->query.text));
  Flag outcome =
      choice_flag("--outcome", history::outcome_names(), "Only jobs with this outcome", &settings->query.outcome);
  outcome.choices.emplace_back("cancelled");
  outcome.take = [take = outcome.take](const std::string& name) {
    return take(name == "cancelled" ? "canceled" : name);
  };
  command.add(std::move(outcome));
  std::vector<std::string> causes = history::cause_names();
  causes.insert(causes.begin(), "any");
  Flag cause = choice_flag("--cause", causes,
                           "Only jobs that the infrastructure ended: for `any` cause, or one such as OutOfMemory",
                           &settings->query.cause);
  cause.value_name = "CAUSE";
  command.add(std::move(cause));
  command.add(integer_flag("--limit", "The most to list", 1, &settings->limit));
  command.add(output_flag({"table", "json", "yaml"}, &settings->format));
  add_cluster_flags(command, &settings->cluster);
  return command;
}

}  // namespace berth::cli
