// The faults that strike during a trial's storm.

#include <algorithm>

#include "base/text.hpp"
#include "tests/simulation/trial.hpp"

namespace berth::test {
namespace {

using simulate::Pod;

constexpr int rival_priority = 1000;

}  // namespace

Duration Trial::mend_after(Duration most, simulate::Agenda::Step mend) {
  const Time when = std::min(world_.now() + 100ms + world_.dice.up_to(most), trial_start + storm_time - 1ms);
  world_.agenda.at(when, std::move(mend));
  return when - world_.now();
}

void Trial::strike(Fault fault) {
  ++counts.faults;
  switch (fault) {
    case Fault::node_loss:
    case Fault::cordon:
    case Fault::relabel:
      disturb_node(fault);
      break;
    case Fault::rival_pod:
      add_rival();
      break;
    case Fault::runner_crash:
      crash_runner();
      break;
    case Fault::broken_runners:
      break_runners();
      break;
    case Fault::edit:
      edit_pool();
      break;
    case Fault::scaling:
      scale_workers();
      break;
    case Fault::lost_session: {
      const std::size_t pool = draw_pool();
      if (is_told) tell("GitHub ends the session of " + current_[pool].name);
      world_.github.end_session(pool);
      break;
    }
    case Fault::restart:
      if (!operator_) break;
      if (is_told) tell("kill -9");
      operator_.reset();
      world_.cloud.is_unattended = true;
      promises_.note_crash(mend_after(world_.dice.chance(0.7) ? 1s : 60s, [this] {
        if (is_told) tell("a new process starts");
        world_.cloud.is_unattended = false;
        start_operator();
      }));
      break;
    case Fault::silence: {
      const Duration duration = std::min(world_.dice.up_to(60s), trial_start + storm_time - world_.now());
      if (!operator_ || promises_.is_silent()) break;
      if (is_told) tell("the watches fall silent for " + format_duration(duration));
      operator_->watches().fall_silent(duration);
      promises_.note_silence(duration);
    }
  }
}

void Trial::disturb_node(Fault fault) {
  const std::size_t index = world_.dice.below(static_cast<int>(scenario_.nodes.size()));
  simulate::Node* node = world_.cluster.node(scenario_.nodes[index].node.name);
  if (node == nullptr || !node->api.ready || node->api.cordoned || is_relabelled(node->api)) return;
  if (fault == Fault::relabel) {
    const std::string os(model::label::os);
    if (is_told) tell("relabelled: " + node->api.name);
    world_.cluster.relabel(*node, os, "other");
    mend_after(2min, [this, node, os] { world_.cluster.relabel(*node, os, "linux"); });
    return;
  }
  if (fault == Fault::cordon) {
    world_.cluster.cordon(*node, true);
    mend_after(2min, [this, node] { world_.cluster.cordon(*node, false); });
    return;
  }
  if (world_.dice.chance(0.5)) {
    world_.cluster.lose(*node);
    mend_after(3min, [this, node] { world_.cluster.restore(*node); });
  } else {
    world_.cluster.remove(*node);
    mend_after(
        2min, [this, index] { world_.cluster.add_node(scenario_.nodes[index].node, scenario_.groups.size() + index); });
  }
}

/// An ordinary pod takes reservations. One of high priority takes running jobs too.
void Trial::add_rival() {
  const bool outranks_jobs = world_.dice.chance(0.3);
  simulate::Mold* mold = world_.cluster.mold({.requests = {{"cpu", (1 + world_.dice.below(5)) * model::one_unit}}});
  const Pod& rival = world_.cluster.create({.api = {.key = {"other", formatted("rival-{}", counts.faults)}},
                                            .mold = mold,
                                            .priority = {outranks_jobs ? rival_priority : 0}});
  mend_after(2min, [this, id = rival.id] {
    if (Pod* pod = world_.cluster.pod(id)) world_.cluster.remove(*pod, simulate::Actor::other, true);
  });
}

void Trial::crash_runner() {
  std::vector<const Pod*> runners = world_.cluster.pods();
  std::erase_if(runners, [](const Pod* pod) { return !pod->api.container_started || pod->node == nullptr; });
  if (runners.empty()) return;
  Pod& runner = *world_.cluster.pod(runners[world_.dice.below(static_cast<int>(runners.size()))]->id);
  if (world_.dice.chance(0.5)) {
    world_.cluster.end(runner, 137, "container runner: OOMKilled");
  } else {
    world_.cluster.remove(runner, simulate::Actor::other, false);
  }
}

void Trial::break_runners() {
  const std::size_t pool = draw_pool();
  if (!world_.runners.broken_pools.insert(pool).second) return;
  const Duration duration = mend_after(2min, [this, pool] { world_.runners.broken_pools.erase(pool); });
  if (is_told) tell(formatted("the runners of p{} are broken for {}", pool, format_duration(duration)));
  promises_.note_broken_runners(pool, duration);
}

void Trial::edit_pool() {
  const std::size_t pool = draw_pool();
  PoolRecipe edited = current_[pool];
  switch (world_.dice.below(5)) {
    case 0:
      (edited.mode == "none" ? edited.runner_cpus : edited.workflow_cpus) = 1 + world_.dice.below(3);
      break;
    case 1:
      edited.spare = world_.dice.below(4);
      edited.min_runners = world_.dice.below(2);
      break;
    case 2:
      if (!recipe_.has_burst_nodes) edited.max_runners = edited.min_runners + world_.dice.below(3);
      break;
    case 3:
      // A pool of the same name is back after the storm.
      if (is_told) tell("deleted: " + edited.name);
      set_deleting(pool, true);
      return;
    default:
      edited.paused = !edited.paused;
  }
  if (is_told) tell("edit: " + edited.spec());
  apply(pool, edited);
}

void Trial::scale_workers() {
  PoolRecipe scaled = current_.back();
  scaled.workers = world_.dice.below(5);
  if (is_told) tell("edit: " + scaled.spec());
  apply(current_.size() - 1, scaled);
}

std::size_t Trial::draw_pool() {
  return world_.dice.below(static_cast<int>(recipe_.workload.routes.size()));
}

void Trial::set_deleting(std::size_t pool, bool deleting) {
  if (std::exchange(records_[pool].deleting, deleting) != deleting && operator_) operator_->reconfigure(pool);
}

void Trial::apply(std::size_t pool, const PoolRecipe& recipe) {
  if (recipe.spec() == current_[pool].spec()) return;
  current_[pool] = recipe;
  records_[pool].model = recipe.model();
  if (operator_) operator_->reconfigure(pool);
}

}  // namespace berth::test
