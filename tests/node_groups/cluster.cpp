#include "tests/node_groups/cluster.hpp"

#include <deque>

#include "base/text.hpp"
#include "base/yaml.hpp"

namespace berth::plan {
namespace {

Json overlay(Json base, const Json& patch) {
  if (!base.is_object() || !patch.is_object()) return patch;
  for (const auto& [key, value] : patch.get_object()) base.get_object()[key] = overlay(base.get_object()[key], value);
  return base;
}

std::string in_short(const GroupAction& action) {
  return std::visit(
      Overloaded{[&](const GrowGroup& grow) { return formatted("{} {}>{}", action.group, grow.from, grow.to); },
                 [](const CordonNode& cordon) { return "cordon " + cordon.node.name; },
                 [](const ReleaseNode& release) { return "release " + release.node.name; },
                 [](const SpareMachine& spare) { return "spare " + spare.machine.name; },
                 [&](const ShrinkGroup& shrink) {
                   std::string text = formatted("{} {}>{}", action.group, shrink.from, shrink.to);
                   for (const ObjectRef& machine : shrink.machines) text += " " + machine.name;
                   return text;
                 }},
      action.step);
}

}  // namespace

Json yaml(std::string_view text) {
  const auto parsed = parse_yaml(text);
  EXPECT_TRUE(parsed) << parsed.error() << " in " << text;
  return parsed.value_or(Json());
}

Json merged(std::string_view base, std::string_view patch) {
  return overlay(yaml(base), yaml(patch));
}

Json group_object(std::string_view spec) {
  return JsonObject{{"spec", merged(R"(
    scaleTargetRef: {apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineDeployment, namespace: ci, name: burst}
    maxSize: 10
    node: {allocatable: {cpu: 4, memory: 16Gi}})",
                                    spec)}};
}

Cluster::Group& Cluster::add_group(const std::string& name, std::string_view spec) {
  const Json object = group_object(spec);
  const auto decoded = model::decode_node_group(object);
  EXPECT_TRUE(decoded.errors.empty()) << spec;
  return groups[name] = {.spec = decoded.spec};
}

void Cluster::put_node(const std::string& name, std::string_view object) {
  const Json node = merged(formatted(R"(
    metadata: {{name: {0}, uid: {0}, creationTimestamp: "{1}"}}
    status: {{allocatable: {{cpu: 4, memory: 16Gi, pods: 110}}, conditions: [{{type: Ready, status: "True"}}]}})",
                                     name, format_time(now)),
                           object);
  census.observe(model::decode_host(node, model::decode_node(node)), now);
}

void Cluster::add_member(const std::string& group, const std::string& name, std::string_view node) {
  ++groups.at(group).replicas;
  groups.at(group).machines[name] = {.name = name, .uid = name, .node = name, .created = now};
  put_node(name, node);
}

void Cluster::put_pod(const std::string& name, std::string_view requests, std::string_view object) {
  const Json pod = merged(formatted(R"(
    metadata: {{namespace: ci, name: {0}, uid: {0}, creationTimestamp: "{1}"}}
    spec: {{containers: [{{resources: {{requests: {{{2}}}}}}}]}}
    status: {{phase: Pending, conditions: [{{type: PodScheduled, reason: Unschedulable}}]}})",
                                    name, format_time(now), requests),
                          object);
  census.observe(model::decode_tenant(pod, model::decode_pod(pod)), now);
}

void Cluster::add_pods(int count, std::string_view requests, std::string_view object) {
  for (int pod = 0; pod < count; ++pod) put_pod(formatted("pod-{}", ++serial_), requests, object);
}

Lines Cluster::decide() {
  std::vector<GroupState> states;
  std::deque<model::Node> new_nodes;
  states.reserve(groups.size());
  for (const auto& [name, group] : groups) {
    states.push_back({name, &group.spec, &new_nodes.emplace_back(new_node_of(group.spec)), group.replicas,
                      group.spec.target.has_machines() ? &group.machines : nullptr, group.memory});
  }
  last = plan_node_groups(census, [this](const Name& node) { return promised.contains(node); }, states, delay, now);
  for (std::size_t index = 0; index < states.size(); ++index)
    groups.at(states[index].name).memory = last.reports.at(index).memory;
  Lines lines;
  for (const GroupAction& action : last.actions) lines.push_back(in_short(action));
  return lines;
}

Lines Cluster::after(Duration wait) {
  now += wait;
  return decide();
}

}  // namespace berth::plan
