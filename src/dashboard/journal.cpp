#include "dashboard/journal.hpp"

#include <algorithm>
#include <ranges>

#include "base/text.hpp"
#include "explain/words.hpp"

namespace berth::dashboard {
namespace {

/// Like decisions this close to the first become one line with a count.
constexpr Duration flurry = 3s;
constexpr std::size_t max_detail = 300;

std::string_view cause_of(plan::Why why) {
  switch (why) {
    case plan::Why::excess:
      return "no longer wanted";
    case plan::Why::timeout:
      return "Pending for too long";
    case plan::Why::terminal:
      return "ended";
    case plan::Why::broken:
      return "lost its room, or could not start";
    case plan::Why::outdated:
      return "the template changed";
    case plan::Why::unusable:
      return "the node cannot be used";
    case plan::Why::gave_way:
      return "in a job's room";
    case plan::Why::reclaimed:
      return "another pool has waited longer";
    case plan::Why::moved:
      return "moved to a fixed node";
    case plan::Why::stuck:
      return "it could not be placed";
    case plan::Why::orphan:
      return "left behind";
    case plan::Why::claimed:
    case plan::Why::renewed:
      break;
  }
  return {};
}

/// A job's words end with its ID in brackets, which a node's detail has room for and a list has not.
std::string_view without_id(std::string_view job) {
  return job.ends_with(')') ? job.substr(0, job.rfind(" (")) : job;
}

}  // namespace

std::string Journal::Entry::text() const {
  std::string words(verb);
  if (!noun.empty()) words += " " + counted(count, noun);
  if (!node.empty()) words += " on " + node;
  if (!detail.empty()) words += (noun.empty() ? " " : ": ") + detail;
  return words;
}

void Journal::note(const plan::Action& action, const plan::Outcome& outcome, Time now) {
  if (outcome.ok()) return note_success(action, now);
  // Other writes are made again, and are told when they work.
  if (!std::holds_alternative<plan::Reserve>(action) && !std::holds_alternative<plan::Swap>(action)) return;
  // The server's words have the pod's name, which differs each time.
  const bool is_over_quota = outcome.kind == plan::Outcome::Kind::over_quota;
  const std::string_view cause = outcome.kind == plan::Outcome::Kind::failed ? "the API server failed" : "refused";
  add({now, "trouble", "Could not create", "pod", std::string(is_over_quota ? "over the quota" : cause)});
}

void Journal::note_success(const plan::Action& action, Time now) {
  const Overloaded visit{
      [&](const plan::Reserve& reserve) { note_pod(reserve.pod, now); },
      [&](const plan::Swap& swap) {
        // An idle pool renews its placeholders for ever, which is no news.
        if (std::ranges::contains(swap.predecessors, plan::Why::renewed, &plan::Removal::why)) return;
        for (const plan::NewPod& pod : swap.successors) note_pod(pod, now);
      },
      [](const plan::Ungate&) {},
      [&](const plan::Release& release) {
        const std::string_view cause = cause_of(release.removal.why);
        const std::string_view noun = release.removal.is_of_placeholder() ? "placeholder" : "pod";
        if (!cause.empty()) add({now, "release", "Released", noun, std::string(cause)});
      },
      [&](const plan::MakeWay& way) {
        const auto squatters = std::ranges::count(way.predecessors, plan::Why::gave_way, &plan::Removal::why);
        if (squatters > 0) add({now, "release", "Removed", "placeholder", "in a job's room", squatters});
      },
      [&](const plan::Retire& retire) {
        const bool is_routine = retire.fate.verdict() == plan::Verdict::routine;
        add({now, is_routine ? "release" : "trouble", "Retired", "runner",
             printable(explain::in_words(retire.fate), max_detail)});
      },
      [&](const plan::Mark& mark) {
        if (!mark.job.empty()) add({now, "job", "Running", "job", printable(without_id(mark.job), max_detail)});
      },
      [&](const plan::Steer& steer) {
        const bool is_worker = steer.role == model::Role::worker;
        add({now, "job", "Placed", is_worker ? "worker" : "job pod", "", 1, steer.node});
      },
      [&](const plan::Acquire& acquire) { add({now, "job", "Asked for", "job", "", std::ssize(acquire.requests)}); },
      [](const plan::Register&) {}};
  std::visit(visit, action);
}

void Journal::note_pod(const plan::NewPod& pod, Time now) {
  if (pod.role == model::Role::runner) {
    add({now, "job", "Started", "runner", "", 1, pod.node});
  } else if (pod.purpose != model::Purpose::claim) {
    const bool for_runner = pod.role == model::Role::runner_placeholder;
    add({now, "reserve", "Created", for_runner ? "placeholder" : "workflow placeholder", "", 1, pod.node});
  }
}

void Journal::note(const explain::PoolStatus& before, const explain::PoolStatus& after, Time now) {
  if (before.offered != after.offered) {
    add({now, "offer", after.offered > before.offered ? "Raised the offer" : "Lowered the offer", "",
         formatted("from {} to {}", before.offered, after.offered)});
  }
  const auto* was = before.find("Ready");
  const auto* is = after.find("Ready");
  if (was == nullptr || is == nullptr || was->reason == is->reason) return;
  add({now, is->holds ? "offer" : "trouble", is->holds ? "Ready:" : "Not ready:", "",
       printable(is->message, max_detail)});
}

void Journal::add(Entry entry) {
  for (Entry& earlier : entries_ | std::views::reverse) {
    if (entry.noun.empty() || entry.at - earlier.at > flurry) break;
    if (earlier.verb != entry.verb || earlier.noun != entry.noun || earlier.detail != entry.detail) continue;
    earlier.count += entry.count;
    if (earlier.node != entry.node) earlier.node.clear();
    return;
  }
  if (entries_.size() == capacity) entries_.erase(entries_.begin());
  entries_.push_back(std::move(entry));
}

}  // namespace berth::dashboard
