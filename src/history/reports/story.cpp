#include "history/reports/story.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace berth::history {
namespace {

constexpr std::string_view running = "running";
/// A shorter wait needs no explaining.
constexpr Duration short_wait = 2s;

std::optional<Duration> length_of(const Phase& phase, const Record& record, Time now) {
  if (!phase.to && !record.is_open()) return std::nullopt;
  return std::max<Duration>(phase.to.value_or(now) - phase.from, 0s);
}

std::string node_of(const Record& record, const Mishap& mishap) {
  const PodRecord* pod = record.pod(mishap.role);
  return pod != nullptr && pod->name == mishap.pod && !pod->node.empty() ? " " + pod->node : "";
}

std::string in_words(const Record& record, const Mishap& mishap) {
  const std::string pod = formatted("the {} pod {}", mishap.role, mishap.pod);
  const std::string detail = mishap.detail.empty() ? "" : formatted(" ({})", mishap.detail);
  switch (mishap.cause) {
    case Cause::out_of_memory:
      return formatted("the container {} of {} ran out of memory", mishap.container, pod);
    case Cause::node_lost:
      return formatted("the node{} of {} was lost", node_of(record, mishap), pod);
    case Cause::evicted:
      return formatted("{} was evicted{}", pod, detail);
    case Cause::preempted:
      return formatted("{} was preempted by a pod of higher priority", pod);
    case Cause::image:
      return formatted("{} could not pull its image{}", pod, detail);
    case Cause::never_registered:
      return formatted("{} ran, and never registered with GitHub", pod);
    case Cause::deleted:
      return formatted("somebody deleted {}", pod);
    case Cause::crashed:
    case Cause::none:
      break;
  }
  return formatted("{} crashed{}", pod, detail);
}

std::string remedy_for(const Mishap& mishap) {
  const std::string_view field = mishap.role == "runner" ? "spec.template" : "spec.workflowTemplate";
  switch (mishap.cause) {
    case Cause::out_of_memory:
      return formatted(
          "Raise the memory in the pool's {}, or use a larger pool. If it happens again, `berth advise` says by how "
          "much.",
          field);
    case Cause::node_lost:
      return "Re-run the job. With rerun.onNodeLoss, Berth does that for you.";
    case Cause::evicted:
      return formatted("If the node was short of memory or disk, request in {} what the job uses.", field);
    case Cause::preempted:
      return "Keep pods of a higher priority off the pool's nodes, or give the template a higher class.";
    case Cause::image:
      return "Check the image's name and its pull secret. `berth doctor` looks up the pool's own.";
    case Cause::never_registered:
      return "Check that runners reach GitHub: the proxy, the CA bundle and network policies.";
    case Cause::deleted:
      return "The API server's audit log says who it was.";
    case Cause::crashed:
    case Cause::none:
      break;
  }
  return mishap.log.empty() ? "" : "Read the end of its log.";
}

std::string outcome_in_words(const Record& record, Time now) {
  const std::string ran = record.ran() ? " after " + rounded(*record.ran()) : "";
  if (const Mishap* fate = record.fate())
    return formatted("It {}{}: {}.", record.mishap ? "died" : "was cancelled or taken back without having started", ran,
                     in_words(record, *fate));
  switch (record.outcome) {
    case Outcome::waiting:
      return "The pool has taken it, and no runner has started it yet.";
    case Outcome::running:
      if (const auto seen = record.neglected_since(now)) {
        return formatted("It was running {} ago, and no operator has stored news of it since.", rounded(now - *seen));
      }
      if (record.silent_at) {
        return formatted("Its node has not answered for {}. If the job is dead, GitHub takes ten minutes to notice.",
                         rounded(now - *record.silent_at));
      }
      return formatted("It has been running for {}.", rounded(now - record.started_at.value_or(now)));
    case Outcome::succeeded:
      return formatted("It succeeded{}.", ran);
    case Outcome::failed:
      return formatted("It failed{}. Berth saw nothing happen to its pods, so the cause is in the job's log.", ran);
    case Outcome::canceled:
      return record.started_at ? formatted("It was cancelled{}.", ran)
                               : "It was cancelled, or GitHub took it back, before a runner started it.";
    case Outcome::unknown:
      break;
  }
  return "Its outcome is unknown: GitHub did not report it.";
}

std::string wait_in_words(const Record& record, Time now) {
  Duration whole{};
  Duration longest{};
  std::string_view name;
  for (const Phase& phase : phases_of(record)) {
    const Duration length = phase.name == running ? 0s : length_of(phase, record, now).value_or(0s);
    whole += length;
    if (length > longest) std::tie(longest, name) = std::pair(length, phase.name);
  }
  if (!record.assigned_at) return "How long it waited is unknown.";
  std::string words = formatted("It {} {}{}", record.outcome == Outcome::waiting ? "has waited" : "waited",
                                rounded(whole), record.queued_at ? "" : " after an unknown time in GitHub's queue");
  if (whole < short_wait) return words + ".";
  words += formatted(", of which {} {}", rounded(longest), name);
  if (name != "queued" && name != "waiting for room") return words + ".";
  if (record.waits.empty() || record.waits.front().length * 4 < longest) return words + "; the reason is unknown.";
  const Wait& first = record.waits.front();
  const std::string part = first.length * 5 < longest * 4 ? formatted("for {} of that, ", rounded(first.length)) : "";
  return formatted("{}: {}{}.", words, part, first.message);
}

}  // namespace

std::string rounded(Duration length) {
  using namespace std::chrono;
  length = std::max<Duration>(length, 0s);
  if (length < 10s) return formatted("{:.1f}s", duration<double>(length).count());
  return format_duration(length < 1h ? Duration(round<seconds>(length)) : round<minutes>(length));
}

std::vector<Phase> phases_of(const Record& record) {
  using Mark = std::pair<std::string_view, std::optional<Time>>;
  const bool lacked_room = record.bound_at && !record.setback;
  const std::optional<Time> start = record.job.empty() ? record.running_at : record.started_at;
  const std::vector<Mark> marks{{"queued", record.queued_at},
                                {"taken, and then queued again", record.first_assigned_at},
                                {lacked_room ? "waiting for room" : "waiting for a runner", record.assigned_at},
                                {"starting the runner", record.bound_at},
                                {"connecting the runner", record.running_at},
                                {record.working_at ? "starting the workflow pod" : running, start},
                                {running, record.working_at}};
  // What an idle runner did before the job came is no part of it.
  Time cursor = record.first_seen();
  std::vector<Phase> phases;
  for (const auto& [name, time] : marks) {
    if (!time) continue;
    const bool is_the_runners = name.ends_with("the runner");
    cursor = std::max(cursor, is_the_runners ? std::min(*time, start.value_or(*time)) : *time);
    if (!phases.empty() && phases.back().from == cursor) phases.pop_back();
    if (!phases.empty()) phases.back().to = cursor;
    phases.push_back({name, cursor});
  }
  if (!phases.empty() && record.ended_at) phases.back().to = std::max(cursor, *record.ended_at);
  return phases;
}

Story tell(const Record& record, Time now) {
  std::vector<std::string> sentences{outcome_in_words(record, now), wait_in_words(record, now)};
  if (record.requeues > 0) sentences.push_back(formatted("GitHub took it back {}.", counted(record.requeues, "time")));
  const Mishap* trouble = record.fate();
  if (record.setback && trouble != &*record.setback) {
    sentences.push_back(formatted("While it waited, {}.", in_words(record, *record.setback)));
    if (record.outcome == Outcome::waiting) trouble = &*record.setback;
  }
  if (!record.rerun.empty()) sentences.push_back(record.rerun + ".");
  return {join(sentences, " "), trouble != nullptr && record.rerun.empty() ? remedy_for(*trouble) : ""};
}

JsonObject describe_with_story(const Record& record, Time now) {
  JsonObject object = describe(record);
  const Story story = tell(record, now);
  object["verdict"] = story.verdict;
  object["remedy"] = story.remedy;
  JsonArray timeline;
  for (const Phase& phase : phases_of(record)) {
    const auto length = length_of(phase, record, now);
    timeline.push_back({{"phase", phase.name},
                        {"from", format_precise_time(phase.from)},
                        {"seconds", length ? Json(std::chrono::duration<double>(*length).count()) : Json()}});
  }
  object["timeline"] = std::move(timeline);
  return object;
}

}  // namespace berth::history
