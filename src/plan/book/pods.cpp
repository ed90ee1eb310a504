#include <algorithm>

#include "base/text.hpp"
#include "plan/book/book.hpp"
#include "plan/steps/draft.hpp"

namespace berth::plan {
namespace {

using model::Role;

/// How long to allow for a job of a runner that exited cleanly before GitHub said that it had one.
constexpr Duration report_patience = 5s;

/// Room that was taken from a pod, or that its node never gave it, is not there for a successor.
bool left_by_itself(const model::Pod& pod) {
  return pod.trouble.empty() || pod.trouble.starts_with("container ");
}

std::string_view scale_set_in(std::string_view revision) {
  const std::size_t dash = revision.rfind('-');
  return dash == std::string_view::npos ? "" : revision.substr(dash + 1);
}

bool is_stray(const model::Pod& pod, const Settings& settings) {
  return pod.role == Role::runner && scale_set_in(pod.revision) != scale_set_in(settings.revision);
}

/// What a successor in the pod's room is built from. A new process knows only the current template, which may not fit.
const model::SlotShape* successor_shape(const Settings& settings, const Name& id, const model::Pod& pod) {
  const model::SlotShape* shape = settings.shape_or_current(id);
  if (shape == nullptr || shape->id == id) return shape;
  const bool has_side = pod.role == Role::runner || shape->workflow_pods > 0;
  return has_side && side_of(*shape, pod.role).requests.fits_in(pod.requests) ? shape : nullptr;
}

void overlay_mark(Tracked& tracked) {
  if (!tracked.mark) return;
  model::Pod& pod = tracked.pod;
  const Mark mark = *tracked.mark;
  if (!is_placeholder(pod.role) && pod.protection == mark.protection && pod.job == mark.job) tracked.mark.reset();
  pod.protection = mark.protection;
  if (pod.role == Role::runner) pod.job = mark.job;
  if (is_placeholder(pod.role)) pod.runner = mark.runner;
}

}  // namespace

Book::Book(model::Key key, const NodeIndex* nodes, Occupancy* occupancy, Holds* holds, QuotaLedger* ledger)
    : state_{.key = std::move(key)}, nodes_(nodes), occupancy_(occupancy), holds_(holds), account_(ledger, &state_) {}

Book::~Book() {
  for (auto& [name, tracked] : state_.pods) {
    close_hold(tracked);
    if (!tracked.pod.node.empty()) occupancy_->evict(tracked.pod.node, tracked);
  }
  forget_displaced();
  while (!state_.vacancies.empty()) drop_vacancy(state_.vacancies.begin()->first);
}

void Book::configure(Settings settings) {
  const Settings& old = state_.settings;
  if (old.spec && old.spec != settings.spec) {
    // A person asked for the change, so it waits for no shrink delay and no back-off.
    state_.memory.peak = 0;
    state_.memory.probe = {};
    state_.reservations = {};
  }
  if (old.revision != settings.revision) state_.starts = {};
  const bool has_new_scale_set = scale_set_in(old.revision) != scale_set_in(settings.revision);
  if (has_new_scale_set) state_.unreported.clear();
  if (has_new_scale_set || old.shape != settings.shape || old.shapes.size() != settings.shapes.size()) {
    for (auto& [name, tracked] : state_.pods) {
      stir(tracked);
      if (has_new_scale_set) tracked.stray = is_stray(tracked.pod, settings);
    }
  }
  state_.settings = std::move(settings);
  account_.outdate();
  for (const Tracked* tracked : state_.active) note_openness(*find(tracked->name()));
}

void Book::observe(const model::Pod& pod, bool adopted, Time now) {
  Tracked* known = find(pod.key.name);
  if (known != nullptr && !known->pod.uid.empty() && known->pod.uid != pod.uid) {
    forget(pod.key.name, now);
    known = nullptr;
  }
  const bool is_new = known == nullptr;
  Tracked& tracked = is_new ? add(pod.key) : *known;
  if (is_new) {
    tracked.since = adopted ? std::min(pod.created, now) : now;
    tracked.registration = Registration::perhaps;
    tracked.job = pod.job;
    tracked.stray = is_stray(pod, state_.settings);
    tracked.inherits = adopted && is_placeholder(pod.role) && !pod.pinned_to.empty() && !pod.runner.empty();
  }
  const bool was_serving = is_new || tracked.serving();
  const Before before(tracked.pod);
  const bool has_moved = pod.node != tracked.pod.node;
  const bool has_changed_kind = pod.shape != tracked.pod.shape || pod.role != tracked.pod.role;
  if (has_moved && !tracked.pod.node.empty()) occupancy_->evict(tracked.pod.node, tracked);
  if (has_moved && !pod.node.empty()) occupancy_->admit(pod.node, {this, &tracked});
  tracked.pod = pod;
  tracked.seen = true;
  overlay_mark(tracked);

  note_progress(tracked, adopted, now);
  if (!tracked.pod.node.empty() && has_moved) {
    tracked.beacon = false;
    if (!adopted) note_binding(tracked);
    note_node(tracked, now);
  } else if (has_changed_kind) {
    note_openness(tracked);
  }
  const bool heading_for_room =
      tracked.pod.node.empty() && tracked.alive() && !tracked.beacon && !tracked.pod.lacks_object();
  if (!tracked.pod.node.empty()) {
    tracked.keeps_room &= tracked.hold == 0;
    holds_->fulfil(std::exchange(tracked.hold, 0), now);
  } else if (!heading_for_room) {
    close_hold(tracked);
  } else if (is_new && !tracked.pod.pinned_to.empty() && !tracked.pod.gated) {
    tracked.hold = holds_->open(tracked.pod.pinned_to, tracked.pod.requests);
  }
  note_end(tracked, before, was_serving, now);
}

void Book::note_progress(Tracked& tracked, bool adopted, Time now) {
  const model::Pod& pod = tracked.pod;
  tracked.unschedulable_since =
      pod.unschedulable.empty() ? std::optional<Time>() : tracked.unschedulable_since.value_or(now);
  if (!pod.node.empty() && !tracked.bound_at)
    tracked.bound_at = adopted ? std::min(pod.started.value_or(now), now) : now;
  if (pod.started && !tracked.started_at) {
    // The deadline runs from this stamp, which is cut to whole seconds and comes from the node's clock.
    tracked.started_at =
        adopted ? std::min(*pod.started, now) : std::clamp(*pod.started, tracked.bound_at.value_or(now) - 1s, now);
  }
  const bool running = pod.role == Role::runner ? pod.container_started : pod.phase == model::Phase::running;
  if (running && !tracked.running_at) {
    tracked.running_at = now;
    if (is_placeholder(pod.role) && tracked.since >= state_.reservations.at) state_.reservations = {};
  }
  if (pod.container_started) tracked.registration = Registration::done;
  // An earlier process may have deleted it for having finished.
  tracked.exited_cleanly |= pod.exit_code == 0 && (!pod.terminating || adopted);
  // A runner waits for its own Secret as a matter of course.
  const bool troubled = !pod.trouble.empty() && !pod.trouble.contains(formatted("\"{}\" not found", pod.key.name));
  tracked.troubled_since = troubled ? tracked.troubled_since.value_or(now) : std::optional<Time>();
}

void Book::note_binding(Tracked& tracked) {
  const bool wandered_in = is_placeholder(tracked.pod.role) && tracked.hold == 0;
  if (wandered_in && !tracked.leaving && !fill_vacancy_with(tracked)) holds_->note_arrival(tracked.pod);
}

/// The pool's own placeholder is as good a successor as any.
bool Book::fill_vacancy_with(Tracked& placeholder) {
  // Among intruders it may sit in another hold's room, and be preempted.
  if (!placeholder.replaces.empty() || !holds_->intruded_on(placeholder.pod.node).is_zero()) return false;
  for (auto& [runner, vacancy] : state_.vacancies) {
    if (vacancy.parts.size() != 1 || placeholder.pod.scout || vacancy.shape != placeholder.pod.shape) continue;
    const Vacancy::Part& part = vacancy.parts.front();
    if (part.role != Role::runner || part.node != placeholder.pod.node ||
        placeholder.pod.role != Role::runner_placeholder)
      continue;
    drop_vacancy(runner);
    placeholder.inherits = true;
    return true;
  }
  return false;
}

void Book::note_end(Tracked& tracked, Before before, bool was_serving, Time now) {
  const model::Pod& pod = tracked.pod;
  if (pod.role == Role::runner && was_serving && !tracked.alive() && !tracked.leaving && !tracked.stray) {
    if (!tracked.job.empty()) {
      state_.unreported[tracked.name()] = {.started = true, .until = Time::max()};
    } else if (pod.exit_code == 0 && !tracked.retiring && before.existed) {
      state_.unreported[tracked.name()] = {.until = now + report_patience};
    }
  }
  if (Tracked* runner = find(pod.runner); runner != nullptr && pod.role == Role::workflow && !tracked.alive())
    runner->workflow_done = true;
  if (!before.occupied_node || pod.occupies_node()) return;

  if (is_placeholder(pod.role)) {
    if (!tracked.leaving) note_lost_placeholder(tracked, now);
    holds_->note_departure(pod.key, pod.node);
    return;
  }
  // It was bound on its way out, after its hold had become a vacancy.
  if (tracked.keeps_room) return;
  const Tracked* runner = pod.role == Role::runner ? &tracked : find(pod.runner);
  const auto* shape = successor_shape(state_.settings, runner != nullptr ? runner->pod.shape : pod.shape, pod);
  if (shape == nullptr || !left_by_itself(pod) || tracked.node_lost_at) return;
  if (pod.role != Role::step || shape->workflow_pods > 1) {
    open_vacancy(pod.role == Role::runner ? tracked.name() : pod.runner, tracked, shape->id, now);
  }
}

void Book::note_lost_placeholder(const Tracked& tracked, Time now) {
  const model::Pod& pod = tracked.pod;
  const bool preempted = pod.trouble.starts_with("Preemption");
  if (!tracked.running_at && !(preempted && tracked.inherits)) {
    if (pod.phase == model::Phase::failed && !pod.terminating) {
      note_failed_reservation("PlaceholderRejected",
                              formatted("node {} did not run a placeholder: {}", pod.node, pod.trouble), now);
    }
    return;
  }
  if (holds_->is_intruder(pod.key, pod.node)) return;
  // A hand-over's preemption can pick this placeholder instead of the intruder, which then sits in its room.
  const bool is_under_way = holds_->has_any(pod.node);
  if (preempted && !pod.scout && (is_under_way || (pod.runner.empty() && holds_->was_just_fulfilled(pod.node, now)))) {
    const HoldId hold = holds_->open(pod.node, pod.requests);
    holds_->share_intruders(hold);
    state_.displaced.push_back({.role = pod.role,
                                .shape = pod.shape,
                                .node = pod.node,
                                .runner = pod.runner,
                                .protection = pod.protection,
                                .inherits = is_under_way,
                                .hold = hold});
  } else if (!pod.runner.empty()) {
    notices_.push_back(
        {"RoomLost", formatted("The workflow room of runner {} on node {} was lost{}{}; reserving it again", pod.runner,
                               pod.node, pod.trouble.empty() ? "" : " to ", pod.trouble)});
  } else if (preempted) {
    notices_.push_back(
        {"RoomLost",
         formatted("A pod of higher priority took a reserved slot on node {}; reserving it again", pod.node)});
  }
}

void Book::open_vacancy(const Name& runner, const Tracked& ended, const Name& shape, Time now) {
  const Role role = ended.pod.role;
  Vacancy& vacancy = state_.vacancies[runner];
  vacancy.shape = shape;
  if (vacancy.workflow_pod.empty())
    vacancy.workflow_pod = role == Role::workflow ? ended.name() : Name(model::workflow_pod_of(runner));
  vacancy.since = now;
  vacancy.parts.push_back({role, ended.place(), holds_->open(ended.place(), ended.pod.requests)});
}

void Book::drop_vacancy(const Name& runner) {
  const auto found = state_.vacancies.find(runner);
  if (found == state_.vacancies.end()) return;
  for (const Vacancy::Part& part : found->second.parts) holds_->close(part.hold);
  state_.vacancies.erase(found);
  account_.outdate();
}

void Book::close_hold(Tracked& tracked) {
  if (tracked.keeps_room && tracked.hold != 0) open_vacancy(tracked.name(), tracked, tracked.pod.shape, tracked.since);
  holds_->close(std::exchange(tracked.hold, 0));
}

void Book::forget(const Name& name, Time now) {
  Tracked* tracked = find(name);
  if (tracked == nullptr) return;
  if (tracked->seeks_room() && !tracked->leaving)
    state_.memory.unserved_waits.emplace(tracked->pod.role, tracked->waiting_since());
  const bool was_serving = tracked->serving();
  const Before before(tracked->pod);
  if (!tracked->pod.finished()) tracked->pod.phase = model::Phase::succeeded;
  note_end(*tracked, before, was_serving, now);
  close_hold(*tracked);
  if (const auto job = state_.unreported.find(name); job != state_.unreported.end()) {
    job->second.until = std::min(job->second.until, now + report_patience);
  }
  erase(*tracked);
}

bool Book::has_given_up_room(const model::Pod& pod) const {
  const Tracked* known = state_.pod(pod.key.name);
  return known != nullptr && known->leaving && known->pod.uid == pod.uid &&
         (is_placeholder(pod.role) || known->keeps_room);
}

void Book::note_openness(Tracked& tracked) const {
  const model::Pod& pod = tracked.pod;
  if (!is_placeholder(pod.role)) return;
  const model::Node* node = nodes_->find(pod.node);
  const model::SlotShape* shape = state_.settings.shape_or_current(pod.shape);
  tracked.node_is_open = node != nullptr && shape != nullptr && is_open_to(*node, side_of(*shape, pod.role));
}

void Book::note_node(Tracked& tracked, Time now) const {
  note_openness(tracked);
  const model::Node* node = nodes_->find(tracked.pod.node);
  const bool lost = node == nullptr || !node->ready;
  // Its node may come back, but its room has been given up.
  if (!lost && (tracked.retiring || tracked.leaving || tracked.pod.terminating)) return;
  std::optional<Time>& doubted = tracked.node_doubted_until;
  if (lost && (node != nullptr || doubted)) doubted = Time::max();
  if (!lost && doubted) doubted = std::min(*doubted, now + node_cache_lag);
  if (doubted && *doubted <= now) doubted.reset();
  tracked.node_lost_at = lost || doubted ? tracked.node_lost_at.value_or(now) : std::optional<Time>();
}

bool Book::node_changed(const Tracked& resident, Time now) {
  const model::Node* node = nodes_->find(resident.pod.node);
  if (resident.steady && node != nullptr && node->ready) return false;
  note_node(*find(resident.name()), now);
  return true;
}

bool Book::awaits_room_on(const Name& node) const {
  const auto is_there = [&](const auto& entry) {
    return std::ranges::contains(entry.second.parts, node, &Vacancy::Part::node);
  };
  const auto is_coming = [&](const Tracked* tracked) {
    return tracked->pod.node.empty() && (tracked->pod.pinned_to == node || tracked->steered_to == node);
  };
  return std::ranges::any_of(state_.vacancies, is_there) || std::ranges::any_of(state_.active, is_coming);
}

}  // namespace berth::plan
