#include "simulate/process/model_pods.hpp"

#include "base/text.hpp"
#include "simulate/process/call.hpp"

namespace berth::simulate {
namespace {

using model::Role;
using plan::Outcome;
using Kind = Outcome::Kind;

Outcome no_reply() {
  return {Kind::failed, "the call failed"};
}

PodId id_of(const plan::PodRef& pod) {
  return static_cast<PodId>(parse_integer(pod.uid).value_or(0));
}

/// Changes the pod, if that is still there.
template <class Change>
net::Task<Outcome> write(World* world, PodId id, Change change) {
  Call call(world, [world, id, change = std::move(change)] {
    Pod* pod = world->cluster.pod(id);
    if (pod != nullptr) change(world->cluster, *pod);
    return pod != nullptr;
  });
  const std::optional<bool> was_there = co_await call;
  co_return was_there ? Outcome{*was_there ? Kind::done : Kind::absent} : no_reply();
}

}  // namespace

Pod ModelPods::draft(const plan::NewPod& pod) const {
  const plan::PoolState& known = *state_;
  const bool is_runner = pod.role == Role::runner;
  model::Pod api = as_created(pod, known.key.space);
  api.pool = known.key.name;
  if (is_runner) api.revision = known.settings.revision;
  const Molds& molds = molds_.at(pod.shape);
  Mold* mold = molds.of(pod.role, pod.scout);
  const bool is_claim = pod.purpose == model::Purpose::claim;
  const Priority priority = pod.has_default_class
                                ? placeholder_priority
                                : priority_of((is_claim ? molds.workflow : mold)->shape, !is_runner && !is_claim);
  api.has_default_class = priority.value == placeholder_priority.value;
  return {.api = std::move(api),
          .mold = mold,
          .pool = pool_,
          .priority = priority,
          .held_to = pod.held_to.value_or(std::vector<std::string>()),
          .burst_only = pod.burst_only,
          .avoids_sentries = pod.avoids_sentries};
}

net::Task<control::PodApi::Creation> ModelPods::create(plan::NewPod pod, bool may_exist) {
  const Molds& molds = molds_.at(pod.shape);
  const Runners::Hook hook{.mold = molds.workflow,
                           .gated = true,
                           .shares_node = molds.shares_node,
                           .has_steps = molds.has_steps && world_->scenario->runs_steps};
  const auto uid = may_exist ? uncertain_uids_.extract(pod.name).mapped() : std::make_shared<Name>();
  Call call(world_, [uid, wanted = draft(pod), hook, world = world_] mutable {
    if (!uid->empty() || !world->admits(*wanted.mold)) return *uid;
    const Pod& made = world->cluster.create(std::move(wanted));
    if (made.api.role == Role::runner) world->runners.equip(made, hook);
    return *uid = made.api.uid;
  });
  const std::optional<Name> reply = co_await call;
  if (!reply || reply->empty()) uncertain_uids_[pod.name] = uid;
  if (reply && reply->empty()) co_return Creation{{Kind::over_quota, "exceeded quota"}};
  co_return reply ? Creation{.uid = *reply} : Creation{no_reply()};
}

net::Task<Outcome> ModelPods::remove(plan::PodRef pod, bool at_once) {
  return write(world_, id_of(pod), [at_once](Cluster& cluster, Pod& it) { cluster.remove(it, Actor::berth, at_once); });
}

net::Task<Outcome> ModelPods::remove_unbound(plan::PodRef pod) {
  Call call(world_, [world = world_, id = id_of(pod)] {
    Pod* it = world->cluster.pod(id);
    if (it == nullptr) return Outcome{Kind::absent};
    if (!it->api.node.empty()) return Outcome{Kind::refused, "it has found a node"};
    world->cluster.remove(*it, Actor::berth, false);
    return Outcome();
  });
  const std::optional<Outcome> reply = co_await call;
  co_return reply.value_or(no_reply());
}

net::Task<Outcome> ModelPods::nominate(plan::PodRef pod, Name node) {
  return write(world_, id_of(pod), [node](Cluster& cluster, Pod& it) { cluster.nominate(it, node); });
}

net::Task<Outcome> ModelPods::ungate(plan::PodRef pod) {
  return write(world_, id_of(pod), [](Cluster& cluster, Pod& it) {
    if (it.api.gated) cluster.ungate(it, it.api.pinned_to);
  });
}

net::Task<Outcome> ModelPods::steer(plan::Steer action) {
  // It is read first.
  Outcome read = co_await write(world_, id_of(action.pod), [](Cluster&, Pod&) {});
  if (read.kind != Kind::done) co_return read;
  const auto let_go = [action](Cluster& cluster, Pod& it) {
    if (!it.api.gated) return;
    it.api.slot = action.slot;
    cluster.ungate(it, action.node);
  };
  co_return co_await write(world_, id_of(action.pod), let_go);
}

net::Task<Outcome> ModelPods::mark(plan::Mark action) {
  return write(world_, id_of(action.pod), [action](Cluster& cluster, Pod& it) {
    const bool was_sentry = it.api.sentry;
    show(action, it.api);
    was_sentry ? cluster.relabel(it) : cluster.update(it);
  });
}

net::Task<Outcome> ModelPods::tolerate_removal(plan::PodRef pod) {
  return write(world_, id_of(pod), [](Cluster& cluster, Pod& it) {
    it.api.tolerates_removal = true;
    cluster.update(it);
  });
}

net::Task<Outcome> ModelPods::find_jit_config(plan::PodRef runner) {
  Call call(world_, [world = world_, id = id_of(runner)] {
    const Pod* pod = world->cluster.pod(id);
    return pod != nullptr && pod->secret != 0;
  });
  const std::optional<bool> is_there = co_await call;
  co_return is_there ? Outcome{*is_there ? Kind::done : Kind::absent} : no_reply();
}

net::Task<Outcome> ModelPods::store_jit_config(plan::PodRef runner, github::JitConfig config,
                                               std::int64_t /*scale_set*/) {
  return write(world_, id_of(runner),
               [id = config.runner_id](Cluster& cluster, Pod& it) { cluster.give_secret(it, id); });
}

net::Task<Outcome> ModelPods::sweep_after_hooks(plan::PodRef runner) {
  return write(world_, id_of(runner), [world = world_](Cluster&, Pod& it) { world->runners.sweep_after(it.id); });
}

net::Task<Outcome> ModelPods::drop_finalizer(plan::PodRef runner) {
  return write(world_, id_of(runner), [](Cluster& cluster, Pod& it) { cluster.drop_finalizer(it); });
}

}  // namespace berth::simulate
