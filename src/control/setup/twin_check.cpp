#include "control/setup/twin_check.hpp"

#include <algorithm>

#include "manifest/twin/outline.hpp"

namespace berth::control {
namespace {

using model::Role;

/// Changes come in flurries, and each preparation takes a dozen requests.
constexpr Duration flurry = 200ms;
/// Admission reads its rules through caches of its own, of which that for policies is compiled once a second.
constexpr Duration admission_lag = 3s;

bool is_same_amount(const model::Resources& left, const model::Resources& right) {
  return left.fits_in(right) && right.fits_in(left);
}

}  // namespace

bool TwinCheck::has_node_for(JsonView workflow) const {
  const model::SlotShape& slot = current_->shape;
  model::PodShape shape = model::decode_shape(workflow["spec"]);
  if (slot.layout == model::SlotShape::Layout::one_node)
    shape.requests = shape.requests.times(slot.workflow_pods) + slot.runner.requests;
  return std::ranges::any_of(
      *nodes_, [&](const auto& entry) { return misfit(entry.second, entry.second.allocatable, shape).empty(); });
}

Hindsight TwinCheck::hindsight() const {
  Hindsight known = witnesses_;
  known.last = current_;
  return known;
}

void TwinCheck::inspect(JsonView object, const model::Pod& pod) {
  if (!current_ || pod.scout || pod.role == Role::step) return;
  if (pod.role == Role::worker ? pod.revision != current_->revision : pod.shape != current_->shape.id) return;
  if (is_placeholder(pod.role)) {
    if (!mismatch_ && !is_same_amount(pod.requests, plan::side_of(current_->shape, pod.role).requests)) doubt();
    return;
  }
  Json& witness = pod.role == Role::workflow ? witnesses_.workflow : witnesses_.runner;
  // The cache may first show a pod when Berth has steered it.
  if (!witness.is_null() || (pod.role != Role::runner && !pod.pinned_to.empty())) return;
  Json outline = manifest::outline_of(object);
  const Json expected = manifest::expected_outline(*current_, pod.role);
  // Workflow pods differ by their jobs' services, so their slots only grow.
  if (pod.role == Role::workflow) outline = manifest::holding_both(expected, outline);
  const std::string fault = manifest::difference(expected, outline);
  if (fault.empty()) return;

  // One job must not make the pool's slots too large for every node.
  const bool is_followed = pod.role != Role::workflow || has_node_for(outline);
  events_->warning("PodDiffers", formatted("Pod {} was admitted unlike its slot: {}{}", pod.key.name, fault,
                                           is_followed ? "; new slots follow it" : "; no node could hold such a pod"));
  if (is_followed) witness = std::move(outline);
  doubt();
}

void TwinCheck::doubt() {
  const Time now = net::now();
  if (doubts_.size() > 1) doubts_.erase(*doubts_.rbegin());
  if (doubts_.empty()) doubts_.insert(now + flurry);
  doubts_.insert(now + admission_lag);
  doubted_.notify();
}

void TwinCheck::accept(const JudgedPods& pods) {
  const manifest::Blueprint& blueprint = *pods.blueprint;
  std::erase_if(equipment_->blueprints,
                [&](const auto& entry) { return entry.second->draft_id == blueprint.draft_id; });
  equipment_->blueprints[blueprint.shape.id] = pods.blueprint;
  if (pods.mismatch && pods.mismatch != mismatch_) events_->warning("PlaceholderDiffers", *pods.mismatch);
  mismatch_ = pods.mismatch;
  current_ = pods.blueprint;
  witnesses_ = {};
}

net::Task<bool> TwinCheck::wait(Duration pause) {
  const Time end = net::now() + pause;
  while (true) {
    const Time due = doubts_.empty() ? end : std::min(end, *doubts_.begin());
    if (due <= net::now()) break;
    co_await doubted_.wait(due - net::now());
  }
  co_return std::erase_if(doubts_, [](Time due) { return due <= net::now(); }) > 0;
}

net::Task<> TwinCheck::wait_for_doubt(const plan::Plan* plan) {
  while (true) {
    const bool is_doubted = co_await wait(2min);
    witnesses_.is_starved = !is_doubted && plan->room_wait && plan->offer.backed == 0;
    if (is_doubted || witnesses_.is_starved) co_return;
  }
}

Condition TwinCheck::condition() const {
  constexpr std::string_view type = "PlaceholdersMatch";
  if (mismatch_) return fails(type, {"PlaceholderDiffers", *mismatch_});
  const bool is_corrected =
      current_ && (!current_->admitted.runner.witness.is_null() || !current_->admitted.workflow.witness.is_null());
  return is_corrected ? holds(type, "FollowsRealPod", "placeholders follow a real pod, which differed from its dry run")
                      : holds(type, "Twins", "each placeholder is admitted like its pod");
}

}  // namespace berth::control
