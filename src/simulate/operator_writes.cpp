// How the model operator carries out actions, after control::Executor.

#include "base/text.hpp"
#include "simulate/operator.hpp"

namespace berth::simulate {
namespace {

using model::Role;
using plan::Outcome;
using Kind = Outcome::Kind;

/// An effect that changes the pod, if that is still there.
auto on_pod(World* world, const plan::PodRef& ref, auto change) {
  return [world, id = static_cast<PodId>(parse_integer(ref.uid).value_or(0)), change] {
    Pod* pod = world->cluster.pod(id);
    if (pod == nullptr) return Outcome{Kind::absent};
    change(world->cluster, *pod);
    return Outcome();
  };
}

}  // namespace

auto Operator::deletion(const plan::Removal& removal) {
  return insist(on_pod(world_, removal.pod, [force = removal.why != plan::Why::orphan](Cluster& cluster, Pod& pod) {
    cluster.remove(pod, Actor::berth, force);
  }));
}

bool Operator::note(const plan::Removal& removal, const Outcome& outcome) {
  if (outcome.ok()) return true;
  const std::size_t owner = indices_.at({removal.pod.key.space, removal.pod.pool});
  fleet_.removal_failed(removal.pod, world_->now());
  wake(owner);
  return false;
}

Pod Operator::draft_pod(std::size_t pool, const plan::NewPod& pod) const {
  const plan::PoolState& known = state(pool);
  const bool is_runner = pod.role == Role::runner;
  return {.api = {.key = {known.key.space, pod.name},
                  .role = pod.role,
                  .pool = known.key.name,
                  .shape = pod.shape,
                  .revision = is_runner ? known.settings.revision : Name(),
                  .runner = pod.runner,
                  .scout = pod.scout,
                  .held = pod.held_to.has_value(),
                  .waited = pod.waited,
                  .protection = pod.protection,
                  .pinned_to = pod.node,
                  .has_finalizer = is_runner,
                  .lifetime = pod.lifetime},
          .mold = pools_[pool].molds.at(pod.shape).of(pod.role, pod.scout),
          .pool = pool,
          .priority = is_runner ? 0 : placeholder_priority,
          .scale_up_delay = pod.scale_up_delay,
          .held_to = pod.held_to.value_or(std::vector<std::string>())};
}

Script Operator::perform(std::size_t pool, plan::Launch action) {
  Outcome outcome;
  for (const plan::Removal& removal : action.first_remove) {
    Outcome removed = co_await deletion(removal);
    if (!note(removal, removed)) outcome = std::move(removed);
  }
  for (const plan::NewPod& pod : action.pods) {
    Name uid;
    if (outcome.ok()) {
      Pod draft = draft_pod(pool, pod);
      const Molds& molds = pools_[pool].molds.at(pod.shape);
      const Runners::Hook hook{.mold = molds.workflow, .gated = true, .shares_node = molds.shares_node};
      const auto create = [&uid, &draft, hook, world = world_] {
        if (!uid.empty()) return Outcome();
        const Pod& made = world->cluster.create(std::move(draft));
        if (made.api.role == Role::runner) world->runners.equip(made, hook);
        uid = made.api.uid;
        return Outcome();
      };
      outcome = co_await insist(create);
    }
    pools_[pool].book->created(pod, uid, outcome, world_->now());
  }
  pools_[pool].book->launched(action, outcome.ok());
  wake(pool);
}

Script Operator::perform(std::size_t pool, plan::Release action) {
  note(action.removal, co_await deletion(action.removal));
  wake(pool);
}

Script Operator::perform(std::size_t pool, plan::MakeWay action) {
  Outcome nominated;
  if (!action.nominate_to.empty()) {
    nominated = co_await call(on_pod(
        world_, action.pod, [&action](Cluster& cluster, Pod& pod) { cluster.nominate(pod, action.nominate_to); }));
  }
  for (const plan::Removal& removal : action.intruders) note(removal, co_await deletion(removal));
  pools_[pool].book->finished(action, nominated, world_->now());
  wake(pool);
}

Script Operator::perform(std::size_t pool, plan::Register action) {
  Outcome outcome;
  std::uint64_t registration = 0;
  if (action.check_first) {
    outcome = co_await call(
        on_pod(world_, action.runner, [&registration](Cluster&, Pod& pod) { registration = pod.secret; }));
  }
  if (outcome.ok() && registration == 0) {
    outcome = co_await call([&action, &registration, pool, github = &world_->github] {
      registration = github->register_runner(pool, action.runner.key.name);
      return registration != 0 ? Outcome() : Outcome{Kind::failed, "a busy runner has that name"};
    });
    if (outcome.ok()) {
      outcome = co_await call(on_pod(world_, action.runner, [registration](Cluster& cluster, Pod& pod) {
        cluster.give_secret(pod, registration);
      }));
    }
  }
  pools_[pool].book->finished(action, outcome, world_->now());
  wake(pool);
}

Script Operator::perform(std::size_t pool, plan::Retire action) {
  Outcome outcome{Kind::absent};
  if (!action.skip_github) {
    outcome = co_await call(
        [&action, pool, github = &world_->github] { return github->deregister(pool, action.runner.key.name); });
  }
  const plan::Tracked* known = state(pool).pod(action.runner.key.name);
  if (outcome.ok() && known != nullptr) {
    Outcome deleted;
    if (!known->pod.terminating || action.force) {
      deleted = co_await call(on_pod(world_, action.runner, [force = action.force](Cluster& cluster, Pod& pod) {
        cluster.remove(pod, Actor::berth, force);
      }));
    }
    if (deleted.kind == Kind::done)
      deleted =
          co_await call(on_pod(world_, action.runner, [](Cluster& cluster, Pod& pod) { cluster.drop_finalizer(pod); }));
    if (!deleted.ok()) outcome = std::move(deleted);
  }
  pools_[pool].book->finished(action, outcome, world_->now());
  wake(pool);
}

Script Operator::perform(std::size_t pool, plan::Mark action) {
  const Outcome outcome = co_await call(on_pod(world_, action.pod, [&action](Cluster& cluster, Pod& pod) {
    pod.api.protection = action.protection;
    pod.api.job = action.job;
    pod.api.runner = action.runner;
    cluster.update(pod);
  }));
  pools_[pool].book->finished(action, outcome, world_->now());
  wake(pool);
}

Script Operator::perform(std::size_t pool, plan::Steer action) {
  Outcome outcome = co_await call(on_pod(world_, action.pod, [](Cluster&, Pod&) {}));
  for (const plan::Removal& removal : action.first_remove) note(removal, co_await deletion(removal));
  if (outcome.kind == Kind::done) {
    outcome = co_await call(on_pod(world_, action.pod, [&action](Cluster& cluster, Pod& pod) {
      if (pod.api.gated) cluster.ungate(pod, action.node);
    }));
  }
  pools_[pool].book->finished(action, outcome, world_->now());
  wake(pool);
}

Script Operator::perform(std::size_t pool, plan::Acquire action) {
  int won = 0;
  const Outcome outcome = co_await call([&action, &won, pool, github = &world_->github] {
    won = github->acquire(pool, action.requests);
    return Outcome();
  });
  pools_[pool].book->acquired(action, outcome.ok() ? std::optional(won) : std::nullopt, world_->now());
  wake(pool);
}

}  // namespace berth::simulate
