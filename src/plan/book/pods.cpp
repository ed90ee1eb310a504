// What the cluster tells a book.

#include <algorithm>

#include "plan/book/book.hpp"

namespace berth::plan {
namespace {

using model::Role;

std::string_view scale_set_in(std::string_view revision) {
  const std::size_t dash = revision.rfind('-');
  return dash == std::string_view::npos ? "" : revision.substr(dash + 1);
}

bool is_stray(const model::Pod& pod, const Settings& settings) {
  return pod.role == Role::runner && scale_set_in(pod.revision) != scale_set_in(settings.revision);
}

/// Takes the pod as the cache shows it, but for the writes that the cache has yet to catch up with.
void update(Tracked& tracked, const model::Pod& shown) {
  model::Pod& pod = tracked.pod;
  // A gate cannot come back.
  const bool is_ungated = !pod.uid.empty() && !pod.gated && shown.gated && tracked.writes.ungated_at != Time();
  // However long a worker has waited for room, the scheduler has only now found it some.
  if (pod.role == Role::worker && pod.pinned_to.empty() && pod.nominated_to != shown.nominated_to)
    tracked.at.turned_down.reset();
  tracked.writes.shows_nominations |= !shown.nominated_to.empty();
  Name pin = std::move(pod.pinned_to);
  pod = shown;
  if (is_ungated) {
    pod.gated = false;
    pod.pinned_to = std::move(pin);
  }
  if (!tracked.writes.mark) return;
  const std::shared_ptr<const Mark> mark = tracked.writes.mark;
  if (is_shown(*mark, pod)) tracked.writes.mark.reset();
  show(*mark, pod);
}

}  // namespace

Book::Book(model::Key key, Ledger* ledger)
    : state_{.key = std::move(key)}, ledger_(ledger), account_(&ledger->quotas, &state_) {}

Book::~Book() {
  for (auto& [id, slot] : state_.slots) {
    for (Part& part : slot.parts) drop_promise(part);
  }
  for (auto& [name, tracked] : state_.pods) {
    ledger_->replace(tracked.footprint, {});
    if (!tracked.pod.node.empty()) ledger_->evict(tracked);
  }
  ledger_->forget(this);
}

void Book::configure(Settings settings) {
  const Settings& old = state_.settings;
  if (old.spec && old.spec != settings.spec) {
    // A person asked for the change, so it waits for no shrink delay and no back-off.
    state_.memory.warm = Peak();
    state_.memory.probe = {};
    state_.reservations = {};
  }
  if (old.revision != settings.revision) {
    state_.starts = {};
    state_.memory.suspects = {};
  }
  const bool has_new_scale_set = scale_set_in(old.revision) != scale_set_in(settings.revision);
  const bool has_new_shapes = old.shape != settings.shape || old.shapes.size() != settings.shapes.size();
  if (has_new_scale_set) state_.unreported.clear();
  const bool bears_on_pods =
      has_new_scale_set || has_new_shapes || (!state_.quotas.empty() && old.spec != settings.spec);
  if (bears_on_pods) stir_all();
  state_.settings = std::move(settings);
  if (!bears_on_pods) return;
  for (auto& [name, tracked] : state_.pods) {
    note_openness(tracked);
    if (has_new_scale_set) tracked.work.stray = is_stray(tracked.pod, state_.settings);
  }
}

void Book::set_quotas(std::vector<model::Quota> quotas) {
  if (quotas == state_.quotas) return;
  stir_all();
  state_.quotas = std::move(quotas);
}

void Book::observe(const model::Pod& pod, bool adopted, Time now) {
  Tracked* known = edit(pod.key.name);
  if (known != nullptr && !known->pod.uid.empty() && known->pod.uid != pod.uid) {
    forget(pod.key.name, now);
    known = nullptr;
  }
  const bool is_new = known == nullptr;
  Tracked& tracked = is_new ? add(pod, adopted ? std::min(pod.created, now) : now) : *known;
  if (is_new) {
    // An earlier process may have deleted it for having finished.
    tracked.work = {.registration = Registration::perhaps,
                    .job = pod.job,
                    .exited_cleanly = adopted && pod.exit_code == 0,
                    .stray = is_stray(pod, state_.settings)};
  }
  const bool was_serving = is_new || tracked.serving();
  const bool existed = !tracked.pod.uid.empty();
  const bool held_room = !is_new && tracked.alive() && tracked.pod.occupies_node();
  const bool is_newly_bound = tracked.pod.node.empty() && !pod.node.empty();
  const bool is_newly_killed = !adopted && pod.trouble.is_kill() && !tracked.pod.trouble.is_kill();
  const bool was_turned_down = tracked.at.turned_down.has_value();
  if (pod.finished()) note_refund(tracked, now);
  update(tracked, pod);
  tracked.seen = true;
  if (is_newly_killed) note_kill(tracked);
  if (tracked.is_placeholder() && pod.pinned_to.empty() && (is_newly_bound || pod.unschedulable))
    state_.is_room_scarce = pod.unschedulable || was_turned_down;

  note_progress(tracked, adopted, now);
  if (is_newly_bound) note_binding(tracked, now);
  note_end(tracked, was_serving, existed, now);
  review(tracked, now);
  if (is_new && adopted) recover_promises(tracked, now);
  if (held_room && !tracked.alive() && tracked.is_placeholder()) note_lost_placeholder(tracked, now);
}

void Book::note_progress(Tracked& tracked, bool adopted, Time now) {
  const model::Pod& pod = tracked.pod;
  History& at = tracked.at;
  at.turned_down = pod.unschedulable ? at.turned_down.value_or(now) : std::optional<Time>();
  if (adopted && pod.node.empty() && tracked.is_successor()) at.listed = now;
  if (!pod.node.empty() && !at.bound) at.bound = adopted ? std::min(pod.started.value_or(now), now) : now;
  if (pod.started && !at.started) {
    // The deadline runs from this stamp, which is cut to whole seconds and comes from the node's clock.
    at.started = adopted ? std::min(*pod.started, now) : std::clamp(*pod.started, at.created - 1s, now);
  }
  const bool running = pod.role == Role::runner ? pod.container_started : pod.phase == model::Phase::running;
  if (running && !at.running) {
    at.running = now;
    if (tracked.is_placeholder() && at.created >= state_.reservations.at) state_.reservations = {};
    if (tracked.is_placeholder()) note_start(tracked, now);
  }
  if (tracked.ended() && !at.ended) at.ended = now;
  if (pod.container_started) tracked.work.registration = Registration::done;
  tracked.work.exited_cleanly |= pod.exit_code == 0 && !pod.terminating;
  const bool troubled = pod.trouble && pod.trouble.kind != model::Trouble::Kind::own_secret;
  at.troubled = troubled ? at.troubled.value_or(now) : std::optional<Time>();
}

void Book::note_start(const Tracked& tracked, Time now) {
  Suspects& suspects = state_.memory.suspects;
  for (const Name& node : suspects.note_start(tracked.pod.node, tracked.pod.role, tracked.at.running.value_or(now)))
    notices_.emplace_back(NodeFailing{node, suspects.nodes.at(node)});
}

/// The quota's own figure cannot tell whether that has come, since it and the pods are watched apart.
void Book::note_refund(const Tracked& tracked, Time now) {
  if (!state_.quotas.empty() && !tracked.pod.finished())
    state_.refunds.emplace_back(now + quota_lag, quota_charge(state_, tracked.pod));
}

/// GitHub shows only that a step has failed, and the hooks delete the pod that says why.
void Book::note_kill(const Tracked& tracked) {
  const model::Pod& pod = tracked.pod;
  if (pod.role != Role::workflow && pod.role != Role::step) return;
  const Tracked* runner = state_.pod(pod.runner);
  notices_.emplace_back(
      JobPodKilled{pod.key.name, pod.node, pod.trouble.words, pod.runner, runner != nullptr ? runner->work.job : ""});
}

void Book::note_binding(Tracked& tracked, Time now) {
  ledger_->admit({this, &tracked});
  note_node(tracked, now);
  const std::optional<Promise>& promise = tracked.slot->parts.at(tracked.part).promise;
  const bool had_room = tracked.is_successor() && (!promise || !promise->is_lost);
  if (tracked.is_placeholder() && !had_room) ledger_->note_newcomer({this, &tracked});
}

void Book::note_end(const Tracked& tracked, bool was_serving, bool existed, Time now) {
  if (tracked.pod.role != Role::runner || !was_serving || tracked.alive() || tracked.leaving() || tracked.work.stray)
    return;
  if (tracked.has_job()) {
    state_.unreported[tracked.name()] = {.started = true, .until = Time::max()};
  } else if (tracked.pod.exit_code == 0 && tracked.writes.stage != Writes::Stage::retiring && existed) {
    state_.unreported[tracked.name()] = {.until = now + report_patience};
  }
}

void Book::note_lost_placeholder(const Tracked& tracked, Time now) {
  const model::Pod& pod = tracked.pod;
  const bool preempted = pod.trouble.kind == model::Trouble::Kind::preempted;
  const Part& part = tracked.slot->parts.at(tracked.part);
  if (!tracked.at.running && !(preempted && tracked.is_successor())) {
    if (pod.phase == model::Phase::failed && !pod.terminating) {
      note_failed_reservation({Reason::placeholder_rejected, pod.role, pod.node, pod.trouble.words}, now);
      state_.memory.suspects.note_failure(pod.node, pod.role, tracked.at.created, pod.trouble.words, now);
    }
    return;
  }
  if (tracked.tenure != Tenure::settled || !part.node().empty()) return;
  if (!pod.runner.empty() || preempted) notices_.emplace_back(RoomLost{pod.node, pod.runner, pod.trouble.words});
}

void Book::forget(const Name& name, Time now) {
  Tracked* tracked = edit(name);
  if (tracked == nullptr) return;
  if (tracked->seeks_room() && !tracked->leaving())
    state_.memory.unserved_waits.emplace(tracked->pod.role, tracked->waiting_since());
  const bool was_serving = tracked->serving();
  const bool held_room = tracked->alive() && tracked->pod.occupies_node();
  note_refund(*tracked, now);
  if (!tracked->pod.finished()) tracked->pod.phase = model::Phase::succeeded;
  note_end(*tracked, was_serving, !tracked->pod.uid.empty(), now);
  review(*tracked, now);
  if (held_room && tracked->is_placeholder()) note_lost_placeholder(*tracked, now);
  if (const auto job = state_.unreported.find(name); job != state_.unreported.end())
    job->second.until = std::min(job->second.until, now + report_patience);
  erase(*tracked, now);
}

void Book::note_openness(Tracked& tracked) const {
  const model::Pod& pod = tracked.pod;
  if (!tracked.is_placeholder()) return;
  const model::Node* node = ledger_->nodes.find(pod.node);
  const model::SlotShape* shape = state_.settings.shape_or_current(pod.shape);
  tracked.node_is_open = node != nullptr && shape != nullptr && is_open_to(*node, side_of(*shape, pod.role));
}

void Book::note_node(Tracked& tracked, Time now) const {
  note_openness(tracked);
  const model::Node* node = ledger_->nodes.find(tracked.pod.node);
  const bool lost = node == nullptr || !node->ready;
  // Its node may come back, but its room has been given up.
  if (!lost && (tracked.writes.stage >= Writes::Stage::retiring || tracked.pod.terminating)) return;
  std::optional<Time>& doubted = tracked.at.node_doubted_until;
  if (lost && (node != nullptr || doubted)) doubted = Time::max();
  if (!lost && doubted) doubted = std::min(*doubted, now + node_cache_lag);
  if (doubted && *doubted <= now) doubted.reset();
  tracked.at.node_lost = lost || doubted ? tracked.at.node_lost.value_or(now) : std::optional<Time>();
}

bool Book::node_changed(const Tracked& resident, Time now) {
  const model::Node* node = ledger_->nodes.find(resident.pod.node);
  if (resident.slot->is_steady && node != nullptr && node->ready) return false;
  note_node(*edit(resident.name()), now);
  return true;
}

void Book::forget_unlisted(Time began, Time now) {
  std::vector<Name> gone;
  for (const Tracked& tracked : pods_of(state_.active)) {
    if (!tracked.seen && tracked.writes.created_at && *tracked.writes.created_at < began)
      gone.push_back(tracked.name());
  }
  for (const Name& name : gone) forget(name, now);
  // A list shows that the API server is back.
  if (reason_of(state_.reservations.last) == Reason::api_server_failed) state_.reservations = {};
}

std::optional<Time> Book::expire(Time now) {
  std::optional<Time> next;
  const auto is_past = [&](Time time) {
    if (time > now && time != Time::max()) next = std::min(next.value_or(time), time);
    return time <= now;
  };
  if (std::erase_if(state_.refunds, [&](const auto& refund) { return is_past(refund.first); }) > 0) account_.outdate();
  std::vector<Name> expired;
  for (const Slot* slot : state_.active) {
    for (Tracked* tracked : slot->pods) {
      if (!tracked->seen && tracked->writes.stage != Writes::Stage::under_way &&
          is_past(tracked->at.created + cache_patience))
        expired.push_back(tracked->name());
      if (tracked->at.node_doubted_until && is_past(*tracked->at.node_doubted_until)) note_node(*tracked, now);
    }
  }
  for (const Name& name : expired) forget(name, now);
  return next;
}

}  // namespace berth::plan
