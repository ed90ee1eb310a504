// Which of a book's pods a decision has to look at. At any moment nearly all are in jobs that simply run.

#include <algorithm>

#include <boost/unordered/unordered_flat_map.hpp>

#include "plan/book/book.hpp"

namespace berth::plan {
namespace {

using model::Role;

bool runs_undisturbed(const Tracked& tracked) {
  return tracked.running_at && tracked.seen && tracked.alive() && !tracked.writing && !tracked.node_lost_at &&
         tracked.pod.protection == model::Protection::full;
}

bool is_steady_runner(const Tracked& runner) {
  return runner.pod.role == Role::runner && !runner.job.empty() && runs_undisturbed(runner) && runner.serving() &&
         runner.registered() && !runner.stray && runner.pod.job == runner.job;
}

void set_steady(PoolState& state, Tracked& tracked, bool steady) {
  tracked.steady = steady;
  const model::Pod& pod = tracked.pod;
  PodSums& sums = pod.role == Role::runner ? state.steady_runners : state.steady_workflows;
  sums.pods += steady ? 1 : -1;
  steady ? sums.requests += pod.requests : sums.requests -= pod.requests;
  steady ? sums.limits += pod.limits : sums.limits -= pod.limits;
}

auto place_of(std::vector<const Tracked*>& pods, const Name& name) {
  // The API server lists pods by name.
  if (pods.empty() || pods.back()->name() < name) return pods.end();
  return std::ranges::lower_bound(pods, name, {}, &Tracked::name);
}

}  // namespace

Tracked* Book::find(const Name& name) {
  const auto found = name.empty() ? state_.pods.end() : state_.pods.find(name);
  if (found == state_.pods.end()) return nullptr;
  account_.outdate();
  stir(found->second);
  return &found->second;
}

Tracked* Book::find(const PodRef& ref) {
  Tracked* tracked = find(ref.key.name);
  return tracked != nullptr && tracked->pod.uid == ref.uid ? tracked : nullptr;
}

Tracked& Book::add(const model::Key& pod) {
  Tracked& added = state_.pods[pod.name];
  added.pod.key = pod;
  account_.outdate();
  enlist(added);
  return added;
}

void Book::enlist(const Tracked& tracked) {
  state_.active.insert(place_of(state_.active, tracked.name()), &tracked);
}

void Book::erase(const Tracked& tracked) {
  std::erase(state_.active, &tracked);
  if (!tracked.pod.node.empty()) occupancy_->evict(tracked.pod.node, tracked);
  state_.pods.erase(state_.pods.find(tracked.name()));
}

void Book::stir(Tracked& tracked) {
  if (!tracked.steady) return;
  for (Tracked* part : {&tracked, tracked.partner}) {
    if (part == nullptr) continue;
    set_steady(state_, *part, false);
    part->partner = nullptr;
    enlist(*part);
  }
}

void Book::set_steady_jobs_aside() {
  if (std::ranges::none_of(state_.active, [](const Tracked* tracked) { return is_steady_runner(*tracked); })) return;
  // By runner: its workflow pod if that runs and is its only other pod, and else null.
  boost::unordered_flat_map<Name, const Tracked*> others;
  for (const Tracked* tracked : state_.active) {
    if (tracked->pod.runner.empty()) continue;
    const auto [entry, is_first] = others.try_emplace(tracked->pod.runner);
    entry->second = is_first && tracked->pod.role == Role::workflow && runs_undisturbed(*tracked) ? tracked : nullptr;
  }
  for (const Tracked* tracked : state_.active) {
    if (!is_steady_runner(*tracked)) continue;
    const auto other = others.find(tracked->name());
    const bool has_other = other != others.end();
    const model::SlotShape* shape = state_.settings.shape_or_current(tracked->pod.shape);
    const int needed = shape != nullptr ? shape->workflow_pods : 0;
    if ((has_other ? other->second == nullptr || needed > 1 : needed > 0) || state_.vacancies.contains(tracked->name()))
      continue;
    Tracked& runner = state_.pods.at(tracked->name());
    set_steady(state_, runner, true);
    if (!has_other) continue;
    runner.partner = &state_.pods.at(other->second->name());
    set_steady(state_, *runner.partner, true);
    runner.partner->partner = &runner;
  }
  std::erase_if(state_.active, [](const Tracked* tracked) { return tracked->steady; });
}

}  // namespace berth::plan
