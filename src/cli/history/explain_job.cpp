#include "cli/history/explain_job.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "cli/history/source.hpp"
#include "cli/history/untaken.hpp"
#include "cli/output.hpp"
#include "history/reports/story.hpp"
#include "net/loop.hpp"

namespace berth::cli {
namespace {

using history::Record;

/// Beyond this many, a run's jobs get a line each.
constexpr std::size_t most_told_in_full = 5;

std::string or_unknown(const std::string& text) {
  return text.empty() ? "unknown" : printable(text, 600);
}

std::string job_in_words(const model::Resources& amounts) {
  constexpr model::Milli mebibyte = (model::Milli{1} << 20U) * model::one_unit;
  std::vector<std::string> parts;
  for (const auto& [resource, amount] : amounts.entries()) {
    const bool is_rounded = history::is_in_bytes(resource) && amount > mebibyte;
    parts.push_back(resource + " " + model::format_quantity(is_rounded ? amount / mebibyte * mebibyte : amount));
  }
  return or_unknown(join(parts, ", "));
}

std::string timeline_of(const Record& record, Time now) {
  std::vector<std::vector<std::string>> rows;
  for (const history::Phase& phase : phases_of(record)) {
    const std::string so_far = record.is_open() ? history::rounded(now - phase.from) + " so far" : "unknown";
    rows.push_back({format_time(phase.from), std::string(phase.name),
                    phase.to ? history::rounded(*phase.to - phase.from) : so_far});
  }
  if (!record.is_open())
    rows.push_back({record.ended_at ? format_time(*record.ended_at) : "unknown", std::string(to_text(record.outcome))});
  return to_table(rows);
}

std::string in_full(const Record& record, Time now) {
  const history::PoolName pool(record.pool);
  const history::Story story = tell(record, now);
  std::vector<std::vector<std::string>> facts{{"Workflow", or_unknown(record.workflow())},
                                              {"Event", or_unknown(record.event)},
                                              {"Run", or_unknown(record.run_url())},
                                              {"Pool", pool.space + "/" + pool.name}};
  for (const history::PodRecord& pod : record.pods) {
    if (pod.role == "step" && !pod.peaks.empty()) facts.push_back({"Steps' peak use", job_in_words(pod.peak())});
    if (pod.name.empty()) continue;
    facts.push_back(
        {pod.role == "runner" ? "Runner" : "Workflow pod", formatted("{} on {}", pod.name, or_unknown(pod.node))});
    facts.push_back({"  requests", job_in_words(pod.holding.requests)});
    facts.push_back({"  peak use", job_in_words(pod.peak())});
  }
  for (const history::Wait& wait : record.waits) {
    if (wait.length >= 1s)
      facts.push_back({"Held back", formatted("{}: {}", history::rounded(wait.length), printable(wait.message))});
  }
  std::string text =
      formatted("\"{}\" in {}\n{}\n\n{}\n{}", or_unknown(record.name), or_unknown(record.repository),
                printable(story.verdict, 2000), indented(timeline_of(record, now)), indented(to_table(facts)));
  const std::optional<history::Mishap>& trouble = record.mishap ? record.mishap : record.setback;
  if (trouble && !trouble->log.empty()) {
    text += formatted("\nThe end of the log of {}:\n", printable(trouble->pod));
    for (const std::string& line : split(trouble->log, '\n')) text += "  " + printable(line, 600) + "\n";
  }
  return story.remedy.empty() ? text : formatted("{}\nWhat to do: {}\n", text, story.remedy);
}

std::string in_brief(const std::vector<Record>& records, Time now) {
  std::vector<std::vector<std::string>> rows{{"JOB", "RUNNER", "VERDICT"}};
  for (const Record& record : records)
    rows.push_back({printable(or_unknown(record.name), 48), record.runner.empty() ? "-" : printable(record.runner),
                    printable(tell(record, now).verdict, 300)});
  return to_table(rows) + "\nName a runner for that job's timeline.\n";
}

void show(const JobQuestion& question, const RunView& run) {
  const Time now = net::wall_time();
  if (question.format != "table") {
    JsonArray jobs;
    for (const Record& record : run.records) jobs.emplace_back(describe_with_story(record, now));
    JsonArray untaken;
    for (const Untaken& job : run.untaken) untaken.emplace_back(describe(job));
    return print(
        to_format(JsonObject{{"jobs", jobs}, {"untaken", untaken}, {"notes", to_json(run.notes)}}, question.format));
  }
  std::vector<std::string> parts;
  if (run.records.size() > most_told_in_full) {
    parts.push_back(in_brief(run.records, now));
  } else {
    for (const Record& record : run.records) parts.push_back(in_full(record, now));
  }
  for (const Untaken& job : run.untaken) parts.push_back(cli::in_words(job));
  if (!run.notes.empty()) parts.push_back(join(run.notes, "\n") + "\n");
  print(join(parts, "\n"));
}

}  // namespace

ExitCode explain_job(const JobQuestion& question) {
  history::Query query = question.job.query();
  query.space = question.space;
  const auto archive = open_history(question.location, question.cluster, query);
  if (!archive) return archive.error();
  auto page = net::run_until_done((*archive)->find(query));
  if (!page) return complain(failure, page.error());
  std::ranges::reverse(page->records);
  RunView run{.job = question.job, .records = std::move(page->records)};
  std::erase_if(run.records, [&](const Record& record) {
    return !run.job.host.empty() && !record.server.empty() && !lowercase(record.server).ends_with("//" + run.job.host);
  });
  if (run.records.empty() && question.location.empty()) run.notes.emplace_back(deleted_pools_note);
  // A store that is read directly may be of a cluster other than the current one.
  const bool has_cluster = question.location.empty() || !question.cluster.kubeconfig.empty() ||
                           !question.cluster.context.empty() || run.records.empty() || run.job.job_number != 0;
  if (auto config = kube::load_config(question.cluster); config && has_cluster && run.job.run != 0) {
    kube::Client client(std::move(*config));
    net::run_until_done(complete(&client, question.space, &run));
  }
  if (question.job.names_attempt && !run.is_resolved && !run.records.empty())
    run.notes.emplace_back("GitHub's messages do not name the attempt, so these are the jobs of all, oldest first.");
  if (run.job.job_number != 0 && !run.is_resolved && run.records.size() > 1)
    run.notes.emplace_back("Only GitHub can tell which job has the number in the URL, so these are all the run's.");
  if (!run.records.empty() || !run.untaken.empty()) {
    show(question, run);
    return success;
  }
  for (const std::string& note : run.notes) complain(failure, note);
  if (run.job.run != 0) return complain(failure, formatted("no record of run {} matches", run.job.run));
  return complain(failure, formatted("there is no pool named \"{}\", and no job of such a runner is on record. For a "
                                     "runner that has had no job, explain its pool",
                                     printable(run.job.runner, 100)));
}

}  // namespace berth::cli
