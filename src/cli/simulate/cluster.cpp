#include "cli/simulate/cluster.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "cli/input/object_check.hpp"
#include "cli/input/shares.hpp"
#include "forecast/cells.hpp"

namespace berth::cli {
namespace {

constexpr int max_uniform_nodes = model::max_group_size;

simulate::PoolModel pool_model(const SurveyedPool& pool) {
  return {pool.key, std::make_shared<const model::PoolSpec>(pool.spec), pool.blueprint.shape, pool.blueprint.revision,
          pool.labels};
}

/// A flag's value, else the annotation's, else nothing.
template <class T>
Result<std::optional<T>> fact(std::optional<T> flag, std::string_view annotation, const std::string& text,
                              Result<T> (*parse)(std::string_view), std::string_view owner) {
  if (flag || text.empty()) return flag;
  const auto value = parse(text);
  if (!value) return fail(formatted("{}: metadata.annotations.{}: {}", owner, annotation, value.error()));
  return *value;
}

template <class T>
std::optional<T> flag_for(const std::map<std::string, T>& flags, const std::string& group) {
  const auto found = flags.find(flags.contains(group) ? group : "");
  return found == flags.end() ? std::nullopt : std::optional(found->second);
}

template <class T>
Result<> check_names(std::string_view flag, const std::map<std::string, T>& values, const Survey& survey) {
  std::vector<std::string> names;
  names.reserve(survey.groups.size());
  for (const SurveyedGroup& group : survey.groups) names.push_back(group.name);
  for (const auto& [name, value] : values) {
    if (!name.empty() && !std::ranges::contains(names, name))
      return fail(formatted("{}: there is no NodeGroup named \"{}\"{}", flag, printable(name, 70),
                            model::suggestion(name, names)));
  }
  return {};
}

Result<> add_groups(const Survey& survey, const NodeFacts& facts, ModelCluster& cluster) {
  for (const SurveyedGroup& group : survey.groups) {
    const JsonView annotations = JsonView(group.object)["metadata"]["annotations"];
    const std::string owner = "NodeGroup " + group.name;
    const auto boot_time = fact(flag_for(facts.boot_times, group.name), boot_time_annotation,
                                annotations[boot_time_annotation].scalar(), parse_boot_time, owner);
    if (!boot_time) return fail(boot_time.error());
    const auto price = fact(flag_for(facts.group_prices, group.name), hourly_price_annotation,
                            annotations[hourly_price_annotation].scalar(), parse_price, owner);
    if (!price) return fail(price.error());

    simulate::GroupModel& added = cluster.scenario.groups.emplace_back(group.name, group.spec);
    added.boot_time = boot_time->value_or(added.boot_time);
    added.hourly_price = price->value_or(0);
    cluster.objects.push_back(group.object);
    if (!*boot_time)
      cluster.notes.push_back(formatted("{} is taken to boot in {}; set --boot-time or the annotation {}.", owner,
                                        format_duration(added.boot_time), boot_time_annotation));
    if (!group.spec.target.has_machines())
      cluster.notes.push_back(formatted(
          "{} shrinks only when all its nodes are empty. For nodes that go one by one, name a MachineDeployment.",
          owner));
    if (!*price)
      cluster.notes.push_back(
          formatted("{} has no price; set --hourly-price or the annotation {}.", owner, hourly_price_annotation));
  }
  return {};
}

std::string value_of(const StringMap& map, std::string_view key) {
  const auto found = map.find(key);
  return found == map.end() ? "" : found->second;
}

/// A cluster's list has the nodes that its groups happen to have bought, which the model buys for itself.
bool belongs_to(const model::NodeGroupSpec& group, const model::Node& node, const StringMap& annotations) {
  if (!group.target.has_machines()) return std::ranges::includes(node.labels, group.node.labels);
  // Cluster API names the MachineSet, whose name is its deployment's and a suffix.
  const std::string owner = value_of(annotations, "cluster.x-k8s.io/owner-name");
  return owner == group.target.key.name || owner.substr(0, owner.rfind('-')) == group.target.key.name;
}

Result<> add_nodes(const Survey& survey, const NodeFacts& facts, ModelCluster& cluster) {
  int bought = 0;
  for (const auto& [name, node] : survey.nodes) {
    const StringMap& annotations = survey.node_annotations.at(name);
    if (std::ranges::any_of(survey.groups,
                            [&](const auto& group) { return belongs_to(group.spec, node, annotations); })) {
      ++bought;
      continue;
    }
    const auto price = fact(facts.fixed_price, hourly_price_annotation, value_of(annotations, hourly_price_annotation),
                            parse_price, "Node " + name);
    if (!price) return fail(price.error());
    // ARC's runners of the moment are jobs like those of the trace.
    const auto others = survey.others_than_arc.find(name);
    cluster.scenario.nodes.push_back({completed(node),
                                      others == survey.others_than_arc.end() ? model::Resources() : others->second,
                                      price->value_or(0)});
  }
  if (bought > 0)
    cluster.notes.push_back(
        formatted("Leaving out {} of NodeGroups, which start at minSize.", counted(bought, "node")));
  return {};
}

/// Uniform sizing describes its nodes, so `berth plan` needs none. Pools that describe the same ones share them.
Result<> add_uniform_nodes(const Survey& survey, const NodeFacts& facts, ModelCluster& cluster) {
  std::vector<std::pair<model::UniformSizing, StringMap>> seen;
  for (const SurveyedPool& pool : survey.pools) {
    if (!pool.spec.sizing || !pool.spec.sizing->uniform) continue;
    const model::UniformSizing& uniform = *pool.spec.sizing->uniform;
    StringMap labels = pool.blueprint.shape.runner.node_selector;
    labels.insert_range(pool.spec.placement.eligibility);
    if (std::ranges::contains(seen, std::pair(uniform, labels))) continue;
    seen.emplace_back(uniform, labels);
    if (uniform.nodes > max_uniform_nodes)
      return fail(
          formatted("{}: spec.sizing.uniform.nodes: up to {} can be simulated", pool.key.text(), max_uniform_nodes));
    model::Resources others;
    for (const auto& [resource, percent] : uniform.baseline)
      others.set(resource, percent.of(uniform.allocatable[resource]));
    for (int index = 0; index < uniform.nodes; ++index) {
      const std::string name = formatted("uniform-{}", cluster.scenario.nodes.size() + 1);
      cluster.scenario.nodes.push_back({completed({.name = name, .labels = labels, .allocatable = uniform.allocatable}),
                                        others, facts.fixed_price.value_or(0)});
    }
    cluster.notes.push_back(formatted("No Node was given, so the {} in sizing.uniform of {} stand in.",
                                      counted(uniform.nodes, "node"), printable(pool.key.text())));
  }
  return {};
}

/// What is more often a slip than a choice, and would only show as odd figures.
void note_oddities(ModelCluster& cluster) {
  const simulate::Scenario& scenario = cluster.scenario;
  std::vector<model::Node> kinds;
  kinds.reserve(scenario.nodes.size() + scenario.groups.size());
  for (const simulate::FixedNode& fixed : scenario.nodes) kinds.push_back(fixed.node);
  const auto closed =
      std::ranges::count_if(kinds, [](const model::Node& node) { return !node.ready || node.cordoned; });
  if (closed > 0)
    cluster.notes.push_back(
        formatted("Nothing runs on {} that the cluster has as cordoned or not Ready.", counted(closed, "node")));
  for (const simulate::GroupModel& group : scenario.groups) kinds.push_back(model::new_node_of(group.spec));
  for (const simulate::PoolModel& pool : scenario.pools) {
    const auto check = [&](std::string_view side, const model::PodShape& shape, const model::PlacementSpec& placement) {
      const auto takes_it = [&](const model::Node& node) {
        return is_open_to(node, shape) && shape.requests.fits_in(node.allocatable);
      };
      const auto is_burst = [&](const model::Node& node) { return placement.is_burst_node(node); };
      const std::string name = printable(pool.key.text());
      if (std::ranges::none_of(kinds, takes_it)) {
        // One that is only too small says most.
        const auto nearest =
            std::ranges::max_element(kinds, {}, [&](const model::Node& node) { return suits(node, shape); });
        const std::string why = kinds.empty() ? "" : misfit(*nearest, nearest->allocatable, shape);
        cluster.notes.push_back(formatted("No node or group suits the {} pod of {}{}; see `berth plan`.", side, name,
                                          why.empty() ? "" : ": one " + printable(why)));
      }
      if (placement.overflows() && std::ranges::none_of(kinds, is_burst))
        cluster.notes.push_back(formatted("No node or group has the burst label for the {} pod of {}.", side, name));
    };
    check(pool.spec->workers ? "worker" : "runner", pool.shape.runner, pool.spec->placement);
    if (pool.shape.workflow_pods > 0) check("workflow", pool.shape.workflow, pool.spec->workflow_placement);
  }
  const auto is_priced = [](const auto& nodes) { return nodes.hourly_price > 0; };
  if (!scenario.nodes.empty() && std::ranges::none_of(scenario.nodes, is_priced) &&
      std::ranges::any_of(scenario.groups, is_priced))
    cluster.notes.emplace_back("The fixed nodes have no price, so costs leave them out; see --fixed-price.");
}

}  // namespace

Result<Duration> parse_boot_time(std::string_view text) {
  auto time = parse_duration(trim(text));
  if (time && (*time < 0s || *time > 24h)) return fail("must be from 0s to 24h");
  return time;
}

Result<double> parse_price(std::string_view text) {
  const auto number = forecast::parse_number(trim(text));
  if (!number || text.contains(',') || number->mark == ',' || number->value < 0 || number->value > 1e9)
    return fail(formatted("\"{}\" is not a price such as 0.68", printable(text, 40)));
  return number->value;
}

Result<ModelCluster> model_cluster(const Survey& survey, const NodeFacts& facts) {
  ModelCluster cluster{.scenario = {.budgets = survey.budgets, .namespace_labels = survey.namespace_labels}};
  for (const SurveyedPool& pool : survey.pools) {
    cluster.scenario.pools.push_back(pool_model(pool));
    cluster.objects.push_back(pool.object);
  }
  const auto added =
      check_names("--boot-time", facts.boot_times, survey)
          .and_then([&] { return check_names("--hourly-price", facts.group_prices, survey); })
          .and_then([&] { return add_groups(survey, facts, cluster); })
          .and_then([&] { return (survey.nodes.empty() ? add_uniform_nodes : add_nodes)(survey, facts, cluster); });
  if (!added) return fail(added.error());
  if (cluster.scenario.nodes.empty() && cluster.scenario.groups.empty())
    return fail("there is no Node and no NodeGroup to run jobs on; give them with -f, or add --live");
  note_oddities(cluster);
  cluster.notes.append_range(unused_budgets(survey));
  if (survey.has_quotas) cluster.notes.emplace_back("ResourceQuotas are not simulated; maxRunners can stand in.");
  return cluster;
}

Result<simulate::Scenario> with_patches(const ModelCluster& cluster, const std::vector<forecast::Patch>& patches) {
  simulate::Scenario scenario = cluster.scenario;
  for (const forecast::Patch& patch : patches) {
    const Json object = forecast::patched(cluster.objects[patch.object], patch.body);
    const JsonView view(object);
    const auto refuse = [&](const model::FieldError& error) {
      return fail(
          formatted("{} {}: {}: {}", view["kind"].view(), view["metadata"]["name"].view(), error.path, error.detail));
    };
    if (const auto errors = check_object(view["kind"].view(), view); !errors.empty()) return refuse(errors.front());
    if (patch.object >= scenario.pools.size()) {
      scenario.groups[patch.object - scenario.pools.size()].spec = model::decode_node_group(view).spec;
      continue;
    }
    const auto pool = survey_pool(object);
    if (!pool) return refuse(pool.error());
    scenario.pools[patch.object] = pool_model(*pool);
  }
  return scenario;
}

}  // namespace berth::cli
