// From a slot's pods and the ledger to its state.

#include <algorithm>

#include "plan/slot/rules.hpp"

namespace berth::plan {
namespace {

using model::Purpose;
using model::Role;

/// The slot's runner or worker, if that has a job or could take one.
const Tracked* working_runner(const Draft& draft, const Slot& slot) {
  const Tracked* runner = slot.runner();
  if (runner == nullptr) return nullptr;
  if (runner->pod.role == Role::worker) return runner->alive() ? runner : nullptr;
  // GitHub may refuse to let a runner go, having just given it a job.
  const bool may_have_job = runner->has_job() || (runner->at.running && !runner->at.node_lost);
  return runner->serving() && (may_have_job || !draft.doomed.contains(runner)) ? runner : nullptr;
}

/// Whether all that the shape needs would fit in the slot's room.
bool could_serve(const Draft& draft, const Slot& slot, const model::SlotShape& shape) {
  for (std::size_t index = 0; std::cmp_less_equal(index, shape.workflow_pods); ++index) {
    const Part& part = slot.parts.at(index);
    const Name& node = part.node();
    const bool is_apart = shape.layout == model::SlotShape::Layout::one_node && node != slot.parts.front().node();
    if (is_apart || !draft.is_open(node, &shape, role_for(index)) ||
        !side_of(shape, role_for(index)).requests.fits_in(part.requests()))
      return false;
  }
  return !slot.is_scouting();
}

/// Room of an earlier template serves the current one if the new pods would fit in it.
const model::SlotShape* shape_served(const Draft& draft, const Slot& slot, const Tracked* runner) {
  if (runner != nullptr) return draft.shape_of(*runner);
  const model::SlotShape* own = draft.known_shape(slot.shape);
  return draft.shape != nullptr && own != draft.shape && could_serve(draft, slot, *draft.shape) ? draft.shape : own;
}

/// Reads one slot.
class Reader {
 public:
  Reader(Draft& draft, const Slot& slot, bool is_sentry) : draft_(draft), slot_(slot), is_sentry_(is_sentry) {
    view_ = {.slot = &slot, .runner = working_runner(draft, slot)};
    view_.shape = shape_served(draft, slot, view_.runner);
  }

  SlotView read() {
    const int others = view_.shape != nullptr ? view_.shape->workflow_pods : 0;
    for (std::size_t index = 0; index < slot_.parts.size(); ++index) {
      if (std::cmp_less_equal(index, others)) view_.parts.push_back(grade(index));
      if (std::cmp_greater(index, others) && slot_.parts.at(index).promise) draft_.drop_promise(slot_, index);
    }
    for (const Tracked* pod : slot_.pods) release_if_useless(*pod);
    view_.has_room = std::ranges::all_of(view_.parts, &PartView::has_room) &&
                     (view_.runner != nullptr ? !is_shut_out() : view_.shape != nullptr);
    view_.has_room &= !std::ranges::contains(draft_.crew.on_trial, view_.runner);
    view_.state = is_sentry_ ? Sentry() : state();
    if (view_.runner == nullptr) note_place();
    return view_;
  }

 private:
  [[nodiscard]] bool is_from_home(const Name& node, std::size_t index) const {
    return view_.runner == nullptr && index == Slot::for_runner && !draft_.home.empty() && node != draft_.home;
  }

  /// A drain waits for a job, so its room on a draining node is still good. An autoscaler that has begun to remove a
  /// node waits only for what is there already, so there it takes the runner to hold the node.
  [[nodiscard]] bool is_usable(const Name& node_name, std::size_t index) const {
    if (is_from_home(node_name, index)) return false;
    if (view_.runner == nullptr || index == Slot::for_runner) {
      const model::SlotShape* shape = view_.shape != nullptr ? view_.shape : draft_.shape;
      if (shape != nullptr) return draft_.is_open(node_name, shape, role_for(index));
    }
    const model::Node* node = draft_.node(node_name);
    if (node == nullptr || !node->ready) return false;
    const Tracked* next = slot_.parts.at(index).next;
    // A pin cannot be undone.
    if (next != nullptr && !next->is_placeholder()) return true;
    const bool has_choice = view_.shape != nullptr && !view_.is_on_one_node();
    if (has_choice && !suits_started_job(*node, view_.shape->workflow)) return false;
    return !is_being_removed(*node) || (view_.runner != nullptr && view_.runner->pod.node == node_name);
  }

  [[nodiscard]] bool is_usable(const Tracked& placeholder) const {
    const bool is_known = view_.runner == nullptr && !placeholder.pod.node.empty();
    return is_known ? placeholder.node_is_open && !is_from_home(placeholder.pod.node, placeholder.part)
                    : is_usable(placeholder.place(), placeholder.part);
  }

  /// Whether a pod that the job has yet to get is tied to a node that no longer suits it. The room stays, in case
  /// that changes back.
  [[nodiscard]] bool is_shut_out() const {
    return std::ranges::any_of(view_.parts | std::views::drop(1), [&](const PartView& view) {
      const Tracked* tenant = view.part->tenant;
      const model::Node* node =
          tenant == nullptr || tenant->is_placeholder() ? draft_.node(view.part->node()) : nullptr;
      return node != nullptr && !suits_started_job(*node, view_.shape->workflow);
    });
  }

  bool is_turned_down_for_good(const Tracked& placeholder) {
    const Part& part = slot_.parts.at(placeholder.part);
    const bool has_no_room = part.promise && part.promise->is_lost;
    if (placeholder.pod.gated) return has_no_room;
    if (placeholder.pod.pinned_to.empty() || !placeholder.at.turned_down) return false;
    if (placeholder.is_successor() && placeholder.pod.lacks_room() && !has_no_room) {
      return part.tenant == nullptr && placeholder.writes.stage == Writes::Stage::none &&
             draft_.reached(*placeholder.at.turned_down + successor_patience);
    }
    // A job may wait for room on its runner's node, but a nomination that cannot be met keeps others off that node.
    const bool may_wait = view_.runner != nullptr && !placeholder.is_successor();
    return !may_wait && (has_no_room || draft_.reached(*placeholder.at.turned_down + bind_patience));
  }

  std::optional<Why> flaw_of(const Tracked& placeholder) {
    const History& at = placeholder.at;
    const bool is_crowded_out = placeholder.tenure == Tenure::crowded_out && !is_sentry_;
    if (!placeholder.place().empty() && (is_crowded_out || !is_usable(placeholder)) &&
        draft_.reached(at.bound.value_or(at.created) + node_cache_lag))
      return Why::unusable;
    if (is_turned_down_for_good(placeholder)) return Why::broken;
    const bool outranks_swaps =
        draft_.seeks_with_default_class(placeholder.pod.role) && !placeholder.pod.has_default_class;
    if (outranks_swaps && placeholder.seeks_room()) return Why::outdated;
    // It has had no right to a successor, and could be counted on in the moment between its end and the news of that.
    if (placeholder.tenure != Tenure::settled && at.started && placeholder.pod.lifetime > 0s &&
        draft_.reached(*at.started + placeholder.pod.lifetime - std::min(cache_lag, placeholder.pod.lifetime / 4)))
      return Why::terminal;
    const Duration timeout = draft_.spec.reserve.pending_timeout;
    // One that has only just found room, perhaps room that is on offer, gets its time to start.
    if (!at.running && !placeholder.pod.gated && timeout > 0s &&
        draft_.reached(at.bound.value_or(placeholder.shown_at()) + timeout))
      return Why::timeout;
    return std::nullopt;
  }

  /// Null unless it is a placeholder that is of use. One that is not is released.
  const Tracked* sound(const Tracked* pod) {
    if (pod == nullptr || !pod->is_placeholder() || draft_.has_action(*pod)) return nullptr;
    const auto flaw = flaw_of(*pod);
    if (!flaw) return pod;
    draft_.release(*pod, *flaw);
    // A node whose network is broken says nothing.
    if (flaw == Why::timeout && pod->at.bound && !pod->at.node_lost) {
      draft_.plan.memory.suspects.note_failure(
          pod->pod.node, pod->pod.role, pod->at.created,
          pod->pod.trouble ? Suspects::Sign(pod->pod.trouble.words) : Suspects::TimedOut(), draft_.now);
    }
    if (pod->pod.purpose == Purpose::move && !pod->at.running) draft_.note_failed_move();
    const Part& part = slot_.parts.at(pod->part);
    // A successor may have been bound unseen, so the other parts wait for the outcome of its deletion.
    is_broken_ |= flaw == Why::broken && part.tenant == nullptr && !pod->is_successor();
    return nullptr;
  }

  Grade grade_of_tenant(const Tracked& placeholder) {
    if (placeholder.tenure == Tenure::squatting) return Grade::squatting;
    if (placeholder.tenure != Tenure::settled || placeholder.pod.scout || placeholder.at.node_lost ||
        !is_usable(placeholder))
      return Grade::bound;
    // Something has changed it as it was admitted.
    if (view_.shape != nullptr &&
        !side_of(*view_.shape, placeholder.pod.role).requests.fits_in(placeholder.pod.requests))
      return Grade::bound;
    if (placeholder.pod.phase == model::Phase::running) return Grade::held;
    const bool is_passing = placeholder.is_successor() && !placeholder.at.running &&
                            !draft_.reached(*placeholder.at.bound + slow_bind_patience);
    return is_passing ? Grade::passing : Grade::bound;
  }

  /// The room of a pod that is on its way out is good for a successor if that could be bound there.
  Grade grade_of_job_pod(const Tracked& pod) {
    if (pod.at.node_lost) return Grade::wanting;
    if (view_.runner != nullptr) return Grade::held;
    const bool is_taken_away = pod.pod.trouble && pod.pod.trouble.kind != model::Trouble::Kind::own_exit;
    const bool is_left = pod.pod.role != Role::worker && !is_taken_away;
    return is_left && is_usable(pod.pod.node, pod.part) ? Grade::held : Grade::wanting;
  }

  Grade grade_of_promise(const Part& part, std::size_t index) {
    const Tracked* heir = part.heir();
    if (part.promise->is_lost || !is_usable(part.node(), index)) return Grade::wanting;
    if (heir == nullptr) return Grade::vacant;
    const auto doom = draft_.doomed.find(heir);
    if (doom != draft_.doomed.end() && may_be_its_room(doom->second)) return Grade::wanting;
    const bool is_overdue =
        heir->is_placeholder() && !heir->pod.gated && draft_.reached(heir->shown_at() + slow_bind_patience * 2);
    return is_overdue ? Grade::wanting : Grade::passing;
  }

  PartView grade(std::size_t index) {
    const Part& part = slot_.parts.at(index);
    const Tracked* tenant = sound(part.tenant);
    const Tracked* next = sound(part.next);
    PartView view{.part = &part, .placeholder = tenant != nullptr ? tenant : next};
    draft_.has_moves |= tenant != nullptr && next != nullptr && next->pod.purpose == Purpose::move;
    if (part.tenant != nullptr && !part.tenant->is_placeholder()) {
      view.grade = grade_of_job_pod(*part.tenant);
    } else if (tenant != nullptr) {
      view.grade = grade_of_tenant(*tenant);
      if (view.grade == Grade::held && part.next != nullptr && part.next->is_successor()) view.grade = Grade::passing;
    } else if (part.promise) {
      const bool has_lost_heir = part.next != nullptr && part.next->is_placeholder() && next == nullptr;
      if (!has_lost_heir) view.grade = grade_of_promise(part, index);
      if (!view.has_room() && part.next == nullptr) draft_.drop_promise(slot_, index);
    }
    return view;
  }

  void release_if_useless(const Tracked& pod) {
    if (pod.leaving() || pod.pod.terminating) return;
    if (pod.pod.role == Role::workflow || pod.pod.role == Role::step) {
      const Tracked* runner = draft_.pod(pod.pod.runner);
      if (runner == nullptr || runner->ended() || runner->leaving()) draft_.release(pod, Why::orphan);
    }
    if (!pod.is_placeholder()) return;
    const Part& part = slot_.parts.at(pod.part);
    if (pod.ended()) {
      draft_.release(pod, Why::terminal);
    } else if (&pod != part.tenant && &pod != part.next) {
      draft_.release(pod, part.tenant != nullptr && !part.tenant->is_placeholder() ? Why::claimed : Why::renewed);
    } else if (pod.part >= view_.parts.size()) {
      draft_.release(pod, Why::outdated);
    }
  }

  SlotState state_with(const Tracked& runner) {
    if (runner.pod.role == Role::worker && !runner.pod.gated) {
      view_.has_room = true;
      return Busy();
    }
    if (runner.at.node_lost || (runner.pod.node.empty() && !view_.parts.front().has_room())) return Lost();
    if (runner.pod.node.empty()) return Swapping{.is_for_runner = true};
    return runner.has_job() ? SlotState(Busy()) : Starting();
  }

  SlotState state() {
    if (view_.runner != nullptr) return state_with(*view_.runner);
    const auto has_job_pod = [](const Part& part) {
      return std::ranges::any_of(std::array{part.tenant, part.next, part.guest},
                                 [](const Tracked* pod) { return pod != nullptr && !pod->is_placeholder(); });
    };
    const bool is_emptying = std::ranges::any_of(slot_.parts, has_job_pod);
    if (!view_.has_room) {
      // Its halves would only make each other again.
      const bool is_given_up = is_broken_ && view_.is_on_one_node();
      return is_emptying || is_given_up || has_vacancy() ? SlotState(Lost()) : Pending();
    }
    if (is_emptying) return Spent{.is_stuck = slot_.runner() != nullptr && slot_.runner()->is_hard_to_retire()};
    if (has_vacancy()) return vacant();
    return std::ranges::contains(view_.parts, Grade::passing, &PartView::grade) ? SlotState(Swapping()) : Secured();
  }

  [[nodiscard]] bool has_vacancy() const {
    return std::ranges::any_of(view_.parts,
                               [](const PartView& part) { return part.part->promise && part.part->next == nullptr; });
  }

  Spent vacant() {
    Time since;
    bool awaits_report = false;
    for (const PartView& part : view_.parts) {
      if (part.grade != Grade::vacant) continue;
      since = std::max(since, part.part->promise->since);
      awaits_report |=
          draft_.now < part.part->promise->stale_at && draft_.state.unreported.contains(part.part->promise->runner);
    }
    return {.vacant_since = since,
            .is_unreported = awaits_report && !draft_.reached(since + report_delay) && !draft_.yields(slot_)};
  }

  void note_place() {
    view_.is_yielding = draft_.yields(slot_);
    view_.is_shunned = draft_.shuns(slot_.parts.front().node());
    view_.is_outgoing = view_.shape == nullptr || view_.shape != draft_.shape || view_.is_yielding;
    for (std::size_t index = 0; index < view_.parts.size(); ++index) {
      const Part& part = slot_.parts.at(index);
      view_.is_misplaced |= draft_.should_leave(part.node(), role_for(index));
      view_.is_outgoing |= !is_sentry_ && draft_.shuns(part.node());
    }
  }

  Draft& draft_;
  const Slot& slot_;
  bool is_sentry_;
  SlotView view_;
  bool is_broken_ = false;
};

/// It is a slot's first placeholder only once the room that it has found is its own.
const Tracked* beacon_of(const Slot& slot) {
  const Tracked* pod = slot.pods.size() == 1 ? slot.pods.front() : nullptr;
  const bool is_beacon = pod != nullptr && pod->pod.purpose == Purpose::beacon &&
                         (pod->pod.node.empty() || pod->tenure == Tenure::squatting);
  return is_beacon && pod->alive() ? pod : nullptr;
}

/// Regrouping gives a part to a slot that is ahead, so a part that has room must count for more than any age.
using Rank = std::tuple<int, int, bool, Time>;

/// Jobs take slots from the front, and shrinking from the back, so burst nodes are filled last and emptied first.
Rank rank_of(Draft& draft, const SlotView& slot) {
  if (const auto* spent = std::get_if<Spent>(&slot.state)) {
    const Duration age = draft.now - spent->vacant_since.value_or(draft.now);
    return {is_squatted(draft, slot) ? 1 : 0, 0, slot.is_misplaced, Time(age)};
  }
  int grades = 0;
  Time since = Time::max();
  for (const PartView& part : slot.parts) {
    grades += static_cast<int>(part.grade);
    if (part.placeholder != nullptr) since = std::min(since, part.placeholder->waiting_since());
  }
  // It has the room that was cleared for the pool, and the rest is easy to come by.
  const auto is_beacon = [](const PartView& part) {
    return part.placeholder != nullptr && part.placeholder->pod.purpose == Purpose::beacon;
  };
  return {std::ranges::any_of(slot.parts, is_beacon) ? std::min(grades, 1) : grades, grades, slot.is_misplaced, since};
}

}  // namespace

void read_slots(Draft& draft) {
  struct Ranked {
    Rank rank;
    std::size_t index = 0;
  };
  List<SlotView> views(draft.scratch());
  List<Ranked> order(draft.scratch());
  views.reserve(draft.active().size());
  order.reserve(draft.active().size());
  draft.stock.holders = draft.steady_jobs();
  const List<const Slot*> sentries = choose_sentries(draft);
  for (const Slot* slot : draft.active()) {
    if (const Tracked* beacon = beacon_of(*slot)) {
      draft.beacons.push_back(beacon);
      continue;
    }
    const SlotView& view = views.emplace_back(Reader(draft, *slot, std::ranges::contains(sentries, slot)).read());
    order.push_back({rank_of(draft, view), order.size()});
    draft.stock.count(view, 1);
  }
  put_in_order(order, [](const Ranked& each) { return each.rank; });
  draft.slots.reserve(views.size());
  for (const Ranked& each : order) draft.slots.push_back(views[each.index]);
}

}  // namespace berth::plan
