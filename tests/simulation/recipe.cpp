#include "tests/simulation/recipe.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "base/text.hpp"
#include "base/yaml.hpp"
#include "manifest/blueprint.hpp"

namespace berth::test {
namespace {

using simulate::Dice;

template <class Value>
Value one_of(Dice& dice, std::initializer_list<Value> values) {
  return values.begin()[dice.below(static_cast<int>(values.size()))];
}

PoolRecipe pool_recipe(Dice& dice, std::string name, bool has_burst_nodes) {
  PoolRecipe pool{.name = std::move(name),
                  .mode = one_of(dice, {"none", "none", "kubernetes", "kubernetes-novolume"}),
                  .workflow_cpus = one_of(dice, {1, 2, 3}),
                  .spare = one_of(dice, {0, 1, 1, 2, 4, 12}),
                  .min_runners = one_of(dice, {0, 0, 0, 1, 2}),
                  .pending_timeout = one_of(dice, {"40s", "5m"}),
                  .more = one_of(dice, {"", "", "demand: {webhook: {secretName: hook}},",
                                        "demand: {feed: {url: 'https://feed.test'}},"})};
  if (pool.mode == "none") pool.runner_cpus = one_of(dice, {1, 2, 4});
  if (has_burst_nodes) {
    pool.more += formatted(
        " sizing: {{measured: {{}}}}, placement: {{scaleUpDelay: {}, {}"
        " burst: {{nodeLabelKey: burst, maxRunners: 8}}}},",
        one_of(dice, {"0s", "20s"}), one_of(dice, {"eligibility: {ci: 'yes'},", ""}));
  } else if (dice.chance(0.3)) {
    pool.max_runners = 2 + dice.below(8);
  }
  return pool;
}

simulate::Workload workload_for(Dice& dice, std::size_t pools) {
  simulate::Workload workload;
  for (std::size_t pool = 0; pool < pools; ++pool) workload.routes.push_back({pool});
  for (int burst = 4 + dice.below(8); burst > 0; --burst) {
    const Time start = trial_start + 10s + dice.up_to(storm_time - 1min);
    const auto route = static_cast<std::uint32_t>(dice.below(static_cast<int>(pools)));
    const Duration spread = one_of<Duration>(dice, {0s, 2s, 30s});
    const Duration longest = one_of<Duration>(dice, {500ms, 10s, 90s});
    for (int job = one_of(dice, {1, 3, 8, 25}); job > 0; --job)
      workload.jobs.push_back({start + dice.up_to(spread), 1ms + dice.up_to(longest), route});
  }
  std::ranges::stable_sort(workload.jobs, {}, &simulate::Job::queued_at);
  return workload;
}

}  // namespace

std::string PoolRecipe::spec() const {
  if (workers) {
    return formatted("{{image: worker, replicas: {}, {} template: {{resources: {{requests: {{cpu: {}}}}}}}}}", *workers,
                     spare > 0 ? formatted("reserve: {{spare: {}}},", spare) : "", runner_cpus);
  }
  const auto pod = [&](std::string_view container, int cpus) {
    // The API server would add the policy.
    return formatted("{{spec: {{{}containers: [{{name: {}, resources: {{requests: {{cpu: {}}}}}}}]}}}}",
                     is_protected ? "priorityClassName: berth-protected-job, preemptionPolicy: Never, " : "", container,
                     cpus);
  };
  constexpr std::string_view classes =
      ", priorityClassName: berth-protected-placeholder, workflowPriorityClassName: berth-protected-placeholder";
  return formatted(
      "{{github: {{url: 'https://github.test/acme', secretName: github}}, {} containerMode: {}, template: {},{}{}"
      " minRunners: {}, paused: {}, reserve: {{spare: {}, pendingTimeout: {}{}{}}}}}",
      more, mode, pod("runner", runner_cpus),
      mode == "none" ? "" : " workflowTemplate: " + pod("job", workflow_cpus) + ",",
      max_runners ? formatted(" maxRunners: {},", *max_runners) : "", min_runners, paused, spare, pending_timeout,
      has_steps ? ", containerSteps: true" : "", is_protected ? classes : "");
}

simulate::PoolModel PoolRecipe::model() const {
  const Json object = parse_yaml(formatted("{{metadata: {{name: {}}}, spec: {}}}", name, spec())).value();
  model::DecodedSpec decoded = workers ? model::decode_worker_spec(object) : model::decode_pool_spec(object);
  if (!decoded.errors.empty()) throw std::logic_error(decoded.errors[0].path + ": " + decoded.errors[0].detail);
  const model::Key key{"ci", name};
  const manifest::Blueprint blueprint =
      manifest::draw_blueprint(decoded.spec, {.key = key, .has_workers = workers.has_value()}, {});
  return {key,
          std::make_shared<const model::PoolSpec>(std::move(decoded.spec)),
          blueprint.shape,
          blueprint.revision,
          {{"team", team}}};
}

model::Node fixed_node(const std::string& name, int cpus) {
  return {
      .name = name,
      .labels = {{"ci", "yes"}, {std::string(model::label::os), "linux"}, {std::string(model::label::hostname), name}},
      .allocatable = {
          {"cpu", cpus * model::one_unit}, {"memory", model::one_unit << 40U}, {"pods", 110 * model::one_unit}}};
}

bool is_relabelled(const model::Node& node) {
  return node.labels.find(model::label::os)->second != "linux";
}

simulate::Scenario Recipe::scenario() const {
  simulate::Scenario made{.budgets = budgets,
                          .timings = {.pod_start = 700ms, .runner_connect = 1s, .hook_start = 300ms},
                          .runs_steps = true};
  for (const PoolRecipe& pool : pools) made.pools.push_back(pool.model());
  for (const int cpus : node_cpus)
    made.nodes.push_back({.node = fixed_node(formatted("n{}", made.nodes.size()), cpus)});
  if (!has_burst_nodes) return made;
  model::NodeGroupSpec spec{.target = {"cluster.x-k8s.io/v1beta1", "MachineDeployment"},
                            .max_size = 2,
                            .node = fixed_node("", 8),
                            .empty_for = 30s};
  spec.node.labels = {{"ci", "yes"}, {"burst", "yes"}, {std::string(model::label::os), "linux"}};
  made.groups.push_back({.name = "burst", .spec = std::move(spec), .boot_time = 25s});
  return made;
}

std::string Recipe::text() const {
  constexpr std::array names{"node loss",        "cordons",        "rival pods",    "runner crashes",
                             "restarts",         "silence",        "edits",         "lost sessions",
                             "relabelled nodes", "broken runners", "scaled workers"};
  std::string words = "nodes of";
  for (const int cpus : node_cpus) words += formatted(" {}", cpus);
  words += formatted(
      " CPUs; {}; watches lag {}, calls take {}, {}% fail; faults:", counted(std::ssize(workload.jobs), "job"),
      format_duration(mishaps.watch_lag), format_duration(mishaps.call_time), mishaps.failed_call * 100);
  for (const Fault fault : faults) words += formatted(" [{}]", names.at(static_cast<std::size_t>(fault)));
  if (mishaps.stale_statistics > 0) words += " [stale statistics]";
  if (mishaps.lost_event > 0) words += " [lost events]";
  if (mishaps.hung_acknowledgement > 0) words += " [hung acknowledgements]";
  if (quota_cpus) words += formatted("; a quota of {} CPUs", *quota_cpus);
  for (const model::Budget& budget : budgets)
    words += formatted("; Budget {} of {}", budget.name, to_text(budget.max.to_json()));
  if (github_asks_first) words += "; jobs are acquired";
  for (const PoolRecipe& pool : pools) words += formatted("\n  {} {}: {}", pool.name, pool.team, pool.spec());
  return words;
}

model::Budget budget_for(std::string_view team, std::string_view spec) {
  const Json object =
      parse_yaml(formatted("{{metadata: {{name: {0}}}, spec: {{{1} poolSelector: {{matchLabels: {{team: {0}}}}}}}}}",
                           team, spec))
          .value();
  const model::DecodedBudget decoded = model::decode_budget(object);
  if (!decoded.errors.empty()) throw std::logic_error(decoded.errors[0].path + ": " + decoded.errors[0].detail);
  return decoded.budget;
}

Recipe recipe_for(std::uint64_t seed) {
  Dice dice(seed);
  Recipe recipe{.has_burst_nodes = dice.chance(0.3), .github_asks_first = dice.chance(0.2)};
  for (int node = 1 + dice.below(3); node > 0; --node) recipe.node_cpus.push_back(one_of(dice, {6, 8, 16}));
  for (int pool = 1 + dice.below(3); pool > 0; --pool)
    recipe.pools.push_back(pool_recipe(dice, formatted("p{}", recipe.pools.size()), recipe.has_burst_nodes));
  recipe.workload = workload_for(dice, recipe.pools.size());
  const double failures = one_of(dice, {0.0, 0.02, 0.1});
  recipe.mishaps = {.watch_lag = one_of<Duration>(dice, {5ms, 100ms, 1500ms}),
                    .call_time = one_of<Duration>(dice, {5ms, 30ms, 200ms}),
                    .scheduling_time = one_of<Duration>(dice, {5ms, 100ms}),
                    .failed_call = failures,
                    .half_failed_call = failures,
                    .stale_statistics = one_of(dice, {0.0, 0.2}),
                    .lost_event = one_of(dice, {0.0, 0.1})};
  using enum Fault;
  for (const Fault fault : {node_loss, cordon, rival_pod, runner_crash, restart, silence, edit, lost_session}) {
    if (dice.chance(0.35)) recipe.faults.push_back(fault);
  }
  recipe.mishaps.hung_acknowledgement = one_of(dice, {0.0, 0.0, 0.1});
  for (const Fault fault : {relabel, broken_runners}) {
    if (dice.chance(0.2)) recipe.faults.push_back(fault);
  }
  if (dice.chance(0.2)) recipe.quota_cpus = 8 + dice.below(24);
  for (PoolRecipe& pool : recipe.pools) {
    pool.more +=
        one_of(dice, {"", "", "", " share: {weight: 3},", " share: {priority: 1},", " share: {guaranteed: 2},"});
    pool.team = one_of(dice, {"red", "red", "blue"});
  }
  if (dice.chance(0.25)) recipe.budgets = {budget_for("red", formatted("max: {{runners: {}}},", 2 + dice.below(8)))};
  for (PoolRecipe& pool : recipe.pools) pool.has_steps = pool.mode != "none" && dice.chance(0.25);
  const double protected_share = one_of(dice, {0.0, 0.0, 0.0, 0.6});
  for (PoolRecipe& pool : recipe.pools) pool.is_protected = dice.chance(protected_share);
  if (dice.chance(0.25)) {
    recipe.pools.push_back(
        {.name = "w", .runner_cpus = one_of(dice, {1, 2}), .spare = one_of(dice, {0, 1, 2}), .workers = dice.below(4)});
    recipe.faults.push_back(scaling);
  }
  return recipe;
}

}  // namespace berth::test
