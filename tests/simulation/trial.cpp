#include "tests/simulation/trial.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/text.hpp"
#include "control/pool/status.hpp"
#include "plan/ceiling/limits.hpp"

namespace berth::test {
namespace {

using Ending = simulate::GitHub::Ending;
using model::Role;

constexpr Duration longest_recovery = 3h;
/// For probing to decay, and for spare slots and empty nodes to go.
constexpr Duration cool_down = 5min;
constexpr Duration stillness = 3min;

std::vector<simulate::PoolRecord> records_of(const simulate::Scenario& scenario) {
  std::vector<simulate::PoolRecord> records;
  records.reserve(scenario.pools.size());
  for (const simulate::PoolModel& pool : scenario.pools) records.push_back({.model = pool});
  return records;
}

std::string in_words(const plan::Action& action) {
  const auto removals = [](const std::vector<plan::Removal>& all) {
    std::string words;
    for (const plan::Removal& one : all) words += formatted("delete {} ({}) ", one.pod.key.name, to_text(one.why));
    return words;
  };
  const auto creation = [](const plan::NewPod& pod) {
    return formatted("create {}@{} ({} for {}{}) ", pod.name, pod.node, to_text(pod.purpose), pod.slot,
                     pod.gated ? ", gated" : "");
  };
  const auto swap = [&](const plan::Swap& it) {
    std::string words = (it.order == plan::Swap::Order::direct ? "swap " : "guarded swap ") + removals(it.predecessors);
    for (const plan::NewPod& pod : it.successors) words += creation(pod);
    return words;
  };
  return std::visit(
      Overloaded{swap, [&](const plan::Reserve& it) { return creation(it.pod); },
                 [&](const plan::Release& it) { return removals({it.removal}); },
                 [&](const plan::MakeWay& it) {
                   return formatted("{}for {}@{}", removals(it.predecessors), it.pod.key.name,
                                    it.nomination.value_or("-"));
                 },
                 [](const plan::Ungate& it) { return "ungate " + it.pod.key.name; },
                 [](const plan::Register& it) { return "register " + it.runner.key.name; },
                 [](const plan::Retire& it) {
                   return formatted("retire {} ({})", it.runner.key.name, to_text(it.fate.reason()));
                 },
                 [](const plan::Mark& it) { return formatted("mark {} {} {}", it.pod.key.name, it.slot, it.runner); },
                 [](const plan::Steer& it) { return "steer " + it.pod.key.name + "@" + it.node; },
                 [](const plan::Acquire& it) { return formatted("acquire {}", it.requests.size()); }},
      action);
}

std::string in_words(const plan::Slot& slot) {
  std::string words = slot.id + ":";
  for (const plan::Part& part : slot.parts) {
    const std::string_view promise = !part.promise ? "" : (part.promise->is_lost ? "lost" : "promised");
    words += formatted(" [{}{}@{}{}]", part.tenant != nullptr ? part.tenant->name() : Name(), promise, part.node(),
                       part.next != nullptr ? " for " + part.next->name() : "");
  }
  return words;
}

std::string in_words(const plan::Grant& grant) {
  std::string words = grant.cap ? formatted("; a cap of {}", grant.cap->slots) : "";
  if (!grant.portion) return words;
  words += formatted("; due {}", grant.portion->due);
  for (const plan::Yield& yield : grant.portion->yields) words += formatted(", {} to {}", yield.slot, yield.to.name);
  for (const plan::Clearing& it : grant.portion->clearings)
    words += formatted(", {} clears{}", it.node, it.has_beacon ? " for a beacon" : "");
  return words;
}

}  // namespace

Trial::Trial(Recipe recipe, std::uint64_t seed)
    : recipe_(std::move(recipe)),
      scenario_(recipe_.scenario()),
      world_(&scenario_, &recipe_.workload, trial_start, seed, recipe_.mishaps),
      records_(records_of(scenario_)),
      promises_(&world_, &records_),
      current_(recipe_.pools) {
  world_.github.asks_first = recipe_.github_asks_first;
  world_.cluster.watch(this);
  if (recipe_.pools.back().workers) deployment_.emplace(&world_, records_.size() - 1);
  if (recipe_.quota_cpus) {
    const model::Resources hard{{"requests.cpu", *recipe_.quota_cpus * model::one_unit}};
    world_.quota.emplace(&world_, &world_.cluster, model::Quota{.key = {"ci", "cpus"}, .hard = hard});
  }
  world_.github.hooks.on_assigned = [this](simulate::JobId job, std::size_t pool) {
    if (is_told) tell(formatted("GitHub: job {} is assigned to p{}", job, pool));
    assigned_at[job] = world_.now();
    if (recipe_.github_asks_first) promises_.check_acquisition(pool);
  };
  world_.github.hooks.on_poll = [this](std::size_t pool, int offer) {
    if (is_told) tell(formatted("GitHub: p{} polls with {}", pool, offer));
  };
  world_.github.hooks.on_message = [this](std::size_t pool, const model::JobNews& news) {
    if (!is_told) return;
    tell(formatted("GitHub: message {} to p{} has {}, {} assigned, {} running", world_.github.message_id(pool), pool,
                   counted(std::ssize(news.events), "event"), news.statistics->assigned_jobs,
                   news.statistics->running_jobs));
  };
  world_.github.hooks.on_handed_back = [this](simulate::JobId job, std::size_t pool) {
    ++counts.handed_back;
    promises_.check_hand_back(job, pool);
  };
  world_.github.hooks.on_ended = [this](simulate::JobId job, std::size_t pool, Ending ending) {
    if (is_told) tell(formatted("GitHub: job {} has {}", job, ending == Ending::succeeded ? "succeeded" : "failed"));
    started_at[job] = world_.now() - recipe_.workload.jobs[job].duration;
    counts.succeeded += ending == Ending::succeeded ? 1 : 0;
    promises_.check_ending(job, pool, ending);
  };
  for (const simulate::Job& job : recipe_.workload.jobs)
    promises_.longest_job = std::max(promises_.longest_job, job.duration);
  promises_.status_of = [this](std::size_t pool) { return status_of(pool); };
}

Json Trial::status_of(std::size_t pool) {
  if (!operator_ || current_[pool].workers) return {};
  return control::make_status({.state = &state(pool),
                               .plan = &operator_->plan(pool),
                               .advertised = operator_->listener(pool).advertised(),
                               .deleting = records_[pool].deleting,
                               .stale = operator_->watches().is_stale() ? std::optional("stale") : std::nullopt,
                               .connected = operator_->listener(pool).connected(),
                               .connection_problem = operator_->listener(pool).problem(),
                               .standing = control::standing_of(operator_->fleet(), state(pool).key, world_.now())},
                              {}, world_.now());
}

void Trial::tell(std::string_view words) {
  story += formatted("{:9.3f} {}\n", std::chrono::duration<double>(world_.now() - trial_start).count(), words);
}

void Trial::tell_scene() {
  for (std::size_t pool = 0; pool < records_.size(); ++pool)
    tell(formatted("at the breach, p{} has {}", pool, to_text(status_of(pool))));
  for (std::size_t pool = 0; operator_ && pool < records_.size(); ++pool) {
    for (const plan::Slot* slot : state(pool).slots_by_id()) {
      if (std::ranges::any_of(slot->parts, &plan::Part::has_own_room))
        tell("at the breach, Berth has " + in_words(*slot));
    }
  }
  for (const simulate::Pod* pod : world_.cluster.pods()) {
    if (pod->node == nullptr && !pod->api.gated && pod->api.pinned_to.empty()) continue;
    tell(formatted("at the breach, {} of slot {} has {}m {} {}", pod->name(), pod->api.slot, pod->api.requests.cpu(),
                   pod->node != nullptr ? "on" : "and waits for",
                   pod->node != nullptr ? pod->api.node : pod->api.pinned_to));
  }
}

void Trial::pod_changed(const simulate::Pod& pod, Change change) {
  constexpr std::array names{"created", "updated", "turned down", "bound", "started", "stopped", "vacated", "removed"};
  counts.runners += change == Change::created && pod.api.role == Role::runner ? 1 : 0;
  const bool renews = pod.api.purpose == model::Purpose::succeed || pod.api.purpose == model::Purpose::claim;
  if (change == Change::created && pod.pool && !renews) last_new_pod_at_ = world_.now();
  if (is_told && change != Change::updated && change != Change::stopped) {
    const simulate::Pod* preemptor = pod.preemptor.get();
    tell(formatted("  {} {} {} {} {}", pod.name(), names.at(static_cast<std::size_t>(change)), pod.api.node,
                   pod.api.trouble.words, preemptor != nullptr ? preemptor->name() : Name()));
  }
}

void Trial::node_changed(const simulate::Node& node, Change change) {
  if (!is_told) return;
  tell(formatted(
      "node {}: {}", node.api.name,
      change == Change::removed ? "removed" : formatted("ready {}, cordoned {}", node.api.ready, node.api.cordoned)));
}

void Trial::start_operator() {
  operator_.emplace(&world_, &records_);
  operator_->on_plan = [this, last = std::vector<std::string>(records_.size())](std::size_t pool,
                                                                                plan::Plan& plan) mutable {
    if (sabotage) sabotage(pool, plan);
    if (current_[pool].workers && !operator_->watches().is_stale())
      deployment_->scale(records_[pool].deleting ? 0 : plan.memory.replicas.value_or(0));
    if (is_told) {
      const model::Statistics jobs = state(pool).statistics.value_or(model::Statistics());
      const std::string summary = formatted(
          "p{} offers {} ({} backed, {} tolerable); {} assigned, {} running; {} reserved, {} pending, {} wanted{}",
          pool, plan.offer.total, plan.offer.backed, plan.offer.tolerable, jobs.assigned_jobs, jobs.running_jobs,
          plan.counts.reserved, plan.counts.pending, plan.counts.wanted, in_words(state(pool).grant));
      if (std::exchange(last[pool], summary) != summary) tell(summary);
      for (const plan::Action& action : plan.actions) tell("> " + in_words(action));
    }
  };
}

bool Trial::run_for(Duration duration, const std::function<bool()>& is_done) {
  constexpr int most_steps_at_once = 100'000;
  const Time end = world_.now() + duration;
  int steps_at_once = 0;
  for (Time before = world_.now(); !promises_.breach && !is_done() && world_.agenda.step(end); before = world_.now()) {
    ++counts.steps;
    steps_at_once = world_.now() == before ? steps_at_once + 1 : 0;
    if (steps_at_once > most_steps_at_once) promises_.fail(6, "the operator never comes to rest");
    promises_.check_step();
    for (std::size_t pool = 0; is_told && pool < records_.size(); ++pool) {
      if (const std::string change = promises_.tell_room(pool); !change.empty()) tell(change);
    }
    if (is_told && promises_.breach) tell_scene();
  }
  return is_done();
}

void Trial::begin_calm() {
  world_.populate(true);
  start_operator();
  promises_.calm_from = world_.now();
}

std::optional<Breach> Trial::run() {
  world_.populate(true);
  start_operator();
  for (const Fault fault : recipe_.faults) {
    for (int times = 1 + world_.dice.below(4); times > 0; --times) {
      // Half strike just after a job has arrived, when most is in motion.
      const auto& jobs = recipe_.workload.jobs;
      const Time busy = jobs[world_.dice.below(static_cast<int>(jobs.size()))].queued_at + world_.dice.up_to(3s);
      world_.agenda.at(world_.dice.chance(0.5) ? busy : trial_start + world_.dice.up_to(storm_time - 1s),
                       [this, fault] { strike(fault); });
    }
  }
  run_for(storm_time);
  if (is_told) tell("calm");
  world_.mishaps = {.watch_lag = 5ms, .call_time = 5ms, .scheduling_time = 5ms};
  if (world_.quota) world_.quota->set_hard({});
  for (std::size_t pool = 0; pool < current_.size(); ++pool) {
    PoolRecipe open = current_[pool];
    open.paused = false;
    open.max_runners = recipe_.pools[pool].max_runners;
    apply(pool, open);
    set_deleting(pool, false);
  }
  // For back-offs to end, and GitHub to give up on dead jobs.
  promises_.calm_from = world_.now() + world_.timings.dead_runner_busy;
  converge();
  check_nothing_is_left();
  return promises_.breach;
}

void Trial::converge() {
  const auto pools = std::views::iota(std::size_t{0}, records_.size());
  const auto all_ended = [&] { return world_.github.jobs_ended() == std::ssize(recipe_.workload.jobs); };
  const auto only_misfits_wait = [&] {
    return std::ranges::all_of(pools, [&](std::size_t pool) {
      // A floor takes jobs that fit nowhere.
      const model::Statistics jobs = world_.github.statistics(pool);
      return jobs.running_jobs == 0 &&
             (jobs.assigned_jobs + world_.github.unstarted(pool) == 0 || !promises_.could_run(pool));
    });
  };
  if (!run_for(longest_recovery, only_misfits_wait)) promises_.fail(8, "jobs that fit a node never ended");
  if (promises_.breach) return;
  if (is_told) tell("a large node comes");
  for (const model::Budget& budget : std::exchange(scenario_.budgets, {}))
    operator_->fleet().allocator().forget_budget(budget.name);
  world_.cluster.add_node(fixed_node("large", 1000), scenario_.groups.size());
  if (!run_for(longest_recovery, all_ended)) promises_.fail(6, "jobs never ended");
  run_for(longest_recovery, [&] { return !deployment_ || !deployment_->is_refused(); });
  run_for(cool_down);
  check_stillness();
  for (const std::size_t pool : pools) {
    const PoolRecipe& recipe = current_[pool];
    if (recipe.workers && deployment_->running() != *recipe.workers)
      promises_.fail(6, formatted("at rest {} of {} workers run", deployment_->running(), *recipe.workers));
    if (recipe.workers) continue;
    const int most = recipe.max_runners.value_or(100);
    const int idle = std::min(recipe.min_runners, most);
    const int offered = idle + std::min(std::max(recipe.spare, 1), most - idle);
    const model::Statistics runners = world_.github.statistics(pool);
    if (runners.idle_runners != idle || runners.registered_runners != idle || world_.github.capacity(pool) != offered) {
      promises_.fail(
          6, formatted("at rest {} has {} idle and {} registered runners, not {}, and offers {}, not {}", recipe.name,
                       runners.idle_runners, runners.registered_runners, idle, world_.github.capacity(pool), offered));
    }
  }
}

void Trial::check_stillness() {
  if (!run_for(cool_down, [&] { return world_.now() >= last_new_pod_at_ + stillness; }))
    promises_.fail(6, "at rest pods keep being made that renew nothing");
}

void Trial::check_nothing_is_left() {
  if (promises_.breach) return;
  if (is_told) tell("the pools are deleted");
  for (std::size_t pool = 0; pool < records_.size(); ++pool) set_deleting(pool, true);
  run_for(cool_down);
  for (const simulate::Pod* pod : world_.cluster.pods()) {
    if (pod->pool) promises_.fail(6, formatted("pod {} is left", pod->name()));
  }
  for (const auto& [name, node] : world_.cluster.nodes()) {
    if (node.supply < scenario_.groups.size()) promises_.fail(6, formatted("burst node {} is left", name));
  }
  for (std::size_t pool = 0; pool < records_.size(); ++pool) {
    const plan::PoolState& known = state(pool);
    if (world_.github.statistics(pool).registered_runners > 0) promises_.fail(6, "a registration is left");
    if (!known.pods.empty() || !known.active.empty() || known.steady_jobs != 0 || !known.slots.empty() ||
        !known.unreported.empty() || !known.available.empty() || !known.memory.unserved_waits.empty())
      promises_.fail(6, formatted("the book of {} is not empty", current_[pool].name));
  }
}

}  // namespace berth::test
