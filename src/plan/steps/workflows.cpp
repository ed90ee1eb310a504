#include <algorithm>
#include <span>
#include <unordered_map>

#include "base/text.hpp"
#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

using model::Protection;
using model::Role;
using Layout = model::SlotShape::Layout;

/// How long a gated pod waits for room to be reserved again before it competes at its own priority.
constexpr Duration gate_patience = 10s;
/// How long an idle runner waits for workflow room on its own node.
constexpr Duration crowding_patience = 30s;

/// By their runner.
using HookPods = std::pmr::unordered_map<Name, List<const Tracked*>, boost::hash<Name>>;

/// Those whose runner has ended are deleted.
HookPods gather_hook_pods(Draft& draft) {
  HookPods pods(draft.scratch());
  for (const Tracked& tracked : draft.pods()) {
    if (tracked.pod.role != Role::workflow && tracked.pod.role != Role::step) continue;
    const Tracked* runner = draft.pod(tracked.pod.runner);
    if (runner == nullptr || runner->ended() || runner->leaving) {
      if (!tracked.pod.terminating) draft.release(tracked, Why::orphan);
    } else if (tracked.alive()) {
      pods[tracked.pod.runner].push_back(&tracked);
    }
  }
  return pods;
}

std::span<const Tracked* const> pods_of(const Tracked& runner, const HookPods& pods) {
  const auto found = pods.find(runner.name());
  return found == pods.end() ? std::span<const Tracked* const>() : found->second;
}

List<Placeholder> claims_of(const Tracked& runner, const Inventory& inventory) {
  List<Placeholder> claims(inventory.claimed.get_allocator());
  for (auto [entry, last] = inventory.claimed.equal_range(runner.name()); entry != last; ++entry)
    claims.push_back(entry->second);
  return claims;
}

/// The workflow side of one runner's job.
class WorkflowSide {
 public:
  WorkflowSide(Draft& draft, Inventory& inventory, const Tracked& runner, const model::SlotShape& shape,
               const HookPods& pods)
      : draft_(draft),
        inventory_(inventory),
        runner_(runner),
        shape_(shape),
        pods_(pods_of(runner, pods)),
        claims_(claims_of(runner, inventory)) {}

  /// True if the job has all its workflow room.
  bool tend() {
    leave_draining_nodes();
    int missing =
        runner_.workflow_done ? 0 : shape_.workflow_pods - count_of(claims_) - placed_pods() - refill_step_room();
    for (; missing > 0 && claim_one(); --missing) {
    }
    for (int part = 0; part < missing; ++part) reserve_one();
    const bool has_room = missing <= 0 && draft_.keeps_vacated_room(runner_) &&
                          std::ranges::all_of(claims_, &Placeholder::holds_room) &&
                          std::ranges::none_of(pods_, [&](const Tracked* pod) { return is_without_room(*pod); });

    for (const Tracked* pod : pods_) {
      if (pod->pod.gated && !pod->steered) steer(*pod);
      if (pod->pod.protection != Protection::full && draft_.can_write(*pod))
        draft_.act(*pod, Mark{.pod = pod->ref(), .protection = Protection::full});
      report_wait(*pod);
    }
    for (const Placeholder& claim : claims_) keep(claim);
    if (shares_node() && runner_.job.empty() && pods_.empty()) leave_if_crowded_out();
    return has_room;
  }

 private:
  [[nodiscard]] bool shares_node() const { return shape_.layout == Layout::one_node; }

  [[nodiscard]] Protection protection() const {
    return runner_.pod.protection == Protection::full || !runner_.job.empty() ? Protection::full : Protection::none;
  }

  [[nodiscard]] bool has_room_for(const Tracked& pod) const {
    return pod.pod.role == Role::workflow || shape_.workflow_pods > 1;
  }

  /// It has been let go without room, or its room has been taken or lost since.
  bool is_without_room(const Tracked& pod) {
    if (pod.awaits_steering() || !has_room_for(pod)) return false;
    if (pod.bound_at) return pod.node_lost_at.has_value();
    if (!pod.steered_to) return !draft_.can_take(pod.place(), pod);
    return !pod.inherits || !draft_.can_take(*pod.steered_to, pod);
  }

  [[nodiscard]] int placed_pods() const {
    return static_cast<int>(std::ranges::count_if(
        pods_, [&](const Tracked* pod) { return !pod->awaits_steering() && has_room_for(*pod); }));
  }

  [[nodiscard]] NewPod claimed_placeholder(Name node) const {
    NewPod pod = draft_.new_pod(Role::workflow_placeholder, shape_.id);
    pod.node = std::move(node);
    pod.runner = runner_.name();
    pod.protection = protection();
    return pod;
  }

  /// The room of a step that has ended is kept for the next.
  int refill_step_room() {
    const auto vacancy = draft_.state.vacancies.find(runner_.name());
    if (vacancy == draft_.state.vacancies.end()) return 0;
    int refilled = 0;
    for (const Vacancy::Part& part : vacancy->second.parts) {
      if (part.role != Role::step) continue;
      NewPod successor = claimed_placeholder(part.node);
      successor.inherits = true;
      successor.hold = part.hold;
      draft_.plan.actions.emplace_back(Launch{.first_remove = draft_.intruders_of(part.hold), .pods = {successor}});
      ++refilled;
    }
    return refilled;
  }

  std::optional<Placeholder> take_unclaimed(Standing at_least) {
    const auto found = std::ranges::find_if(inventory_.unclaimed, [&](const Placeholder& p) {
      const bool right_shape = p.shape == &shape_ || shape_.workflow.requests.fits_in(p.tracked->pod.requests);
      return p.tracked->pod.role == Role::workflow_placeholder && !p.tracked->pod.scout && p.standing <= at_least &&
             right_shape && (!shares_node() || p.tracked->place() == runner_.place());
    });
    if (found == inventory_.unclaimed.end()) return std::nullopt;
    const Placeholder taken = *found;
    inventory_.unclaimed.erase(found);
    return taken;
  }

  bool claim_one() {
    const auto claim = take_unclaimed(Standing::unbound);
    if (claim) claims_.push_back(*claim);
    return claim.has_value();
  }

  /// Trades a claim that holds no room, or holds it on a node that is being emptied, for a secured one.
  void leave_draining_nodes() {
    for (Placeholder& claim : claims_) {
      const model::Node* node = draft_.node(claim.tracked->pod.node);
      const bool draining = !shares_node() && node != nullptr && model::is_draining(*node);
      if ((claim.holds_room() && !draining) || !draft_.can_write(*claim.tracked)) continue;
      if (const auto better = take_unclaimed(Standing::secured)) {
        draft_.release(*claim.tracked, Why::unusable);
        claim = *better;
      }
    }
  }

  /// Any job that the runner took would have no room, and its successor may find some elsewhere.
  void leave_if_crowded_out() {
    const bool is_refused = std::ranges::any_of(claims_, [&](const Placeholder& claim) {
      const auto since = claim.tracked->unschedulable_since;
      return since && draft_.reached(*since + crowding_patience);
    });
    if (!is_refused || !draft_.can_write(runner_)) return;
    draft_.act(runner_, Retire{.runner = runner_.ref(), .reason = "Moved", .cause = "was idle without workflow room"});
  }

  void reserve_one() { reserve(draft_, claimed_placeholder(shares_node() ? runner_.place() : Name())); }

  void steer(const Tracked& pod) {
    if (!draft_.can_write(pod)) return;
    Steer action{.pod = pod.ref(),
                 .role = pod.pod.role,
                 .runner = runner_.ref(),
                 .node = shares_node() ? runner_.place() : Name()};
    if (pod.steered_to) {
      action.node = *pod.steered_to;
    } else if (has_room_for(pod)) {
      const auto is_ready = [](const Placeholder& p) { return !p.tracked->pod.node.empty() && p.holds_room(); };
      const auto claim = std::ranges::find_if(
          claims_, [&](const Placeholder& p) { return is_ready(p) && draft_.can_write(*p.tracked); });
      // A slow write on its placeholder is no reason to let it go: it could take the room that another is pinned to.
      if (claim == claims_.end() &&
          (std::ranges::any_of(claims_, is_ready) || !draft_.reached(pod.since + gate_patience)))
        return;
      if (claim != claims_.end()) {
        // A pin cannot be undone, so a pod that is larger than its room is left free to find more.
        if (pod.pod.requests.fits_in(claim->tracked->pod.requests)) action.node = claim->tracked->pod.node;
        action.first_remove.push_back(draft_.remove(*claim->tracked, Why::claimed));
      }
    }
    draft_.act(pod, std::move(action));
  }

  void report_wait(const Tracked& pod) {
    if (draft_.plan.hook_wait) return;
    const bool is_step = pod.pod.role == Role::step;
    if (pod.unschedulable_since && draft_.reached(*pod.unschedulable_since + 1s)) {
      draft_.plan.hook_wait = {
          is_step ? "StepPodPending" : "WorkflowPodPending",
          formatted("{} waits for room{}: {}", pod.name(),
                    has_room_for(pod) ? "" : " (reserve.containerSteps would hold it)", pod.pod.unschedulable)};
    } else if (pod.awaits_steering() && draft_.reached(pod.since + 1s)) {
      draft_.plan.hook_wait = {"RoomLost", formatted("{} waits for its room to be reserved again", pod.name())};
    }
  }

  void keep(Placeholder claim) {
    const Tracked& tracked = *claim.tracked;
    if (!draft_.can_write(tracked)) return;
    if (tracked.pod.runner != runner_.name() || tracked.pod.protection != protection()) {
      draft_.act(tracked, Mark{.pod = tracked.ref(), .protection = protection(), .runner = runner_.name()});
      return;
    }
    // It keeps its size after an edit, as its runner's workflow pod will.
    if (const model::SlotShape* own = draft_.known_shape(tracked.pod.shape)) claim.shape = own;
    if (is_due(draft_, tracked)) renew(draft_, claim);
  }

  Draft& draft_;
  Inventory& inventory_;
  const Tracked& runner_;
  const model::SlotShape& shape_;
  std::span<const Tracked* const> pods_;
  List<Placeholder> claims_;
};

/// Whether a runner that is on its way out leaves room for its successor's workflow pod too.
bool leaves_workflow_room(const Draft& draft, const Inventory& inventory, const Tracked& runner) {
  const model::SlotShape* shape = draft.shape_of(runner);
  if (shape == nullptr || shape->workflow_pods == 0) return true;
  const Tracked* workflow = draft.pod(model::workflow_pod_of(runner.name()));
  const auto vacancy = draft.state.vacancies.find(runner.name());
  return (workflow != nullptr && workflow->pod.occupies_node() && !workflow->node_lost_at) ||
         (vacancy != draft.state.vacancies.end() &&
          std::ranges::contains(vacancy->second.parts, Role::workflow, &Vacancy::Part::role)) ||
         std::ranges::any_of(claims_of(runner, inventory), &Placeholder::holds_room);
}

}  // namespace

void tend_workflows(Draft& draft, Crew& crew, Inventory& inventory) {
  std::erase_if(crew.spent, [&](const Tracked* runner) { return !leaves_workflow_room(draft, inventory, *runner); });
  const HookPods pods = gather_hook_pods(draft);
  for (Runner& runner : crew.runners) {
    const model::SlotShape* shape = draft.shape_of(*runner.tracked);
    if (shape == nullptr || shape->workflow_pods == 0) {
      // A runner of an earlier, forgotten template may have a gated pod although the pool no longer has workflow pods.
      static const model::SlotShape unknown{.layout = Layout::two_nodes};
      if (pods.contains(runner.tracked->name())) WorkflowSide(draft, inventory, *runner.tracked, unknown, pods).tend();
    } else if (!runner.tracked->node_lost_at) {
      runner.has_room &= WorkflowSide(draft, inventory, *runner.tracked, *shape, pods).tend();
      if (runner.tracked->workflow_done) runner.has_room &= leaves_workflow_room(draft, inventory, *runner.tracked);
    }
  }
}

}  // namespace berth::plan
