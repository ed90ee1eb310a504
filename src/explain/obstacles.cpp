// What keeps a pod off a node besides its requests, selectors and taints.

#include <algorithm>

#include "base/text.hpp"
#include "explain/steps.hpp"

namespace berth::explain {
namespace {

using Obstacle = model::Refusal::Obstacle;

struct Words {
  Obstacle obstacle;
  std::string_view cause;
  std::string_view remedy;
};

constexpr auto obstacles = std::to_array<Words>({
    {Obstacle::missing_object, "something that the template names does not exist",
     "Create what the scheduler's message names, or take it out of the template."},
    {Obstacle::claim_in_use, "another pod has the template's ReadWriteOncePod claim",
     "Give the pool a claim of its own, or each runner an ephemeral volume. Another pool's spare slot never lets go of "
     "it."},
    {Obstacle::volume_elsewhere, "the template's volume can be used on some nodes only",
     "Make room on the nodes that its PersistentVolume allows, use one that all nodes can, or give each runner an "
     "ephemeral volume."},
    {Obstacle::volume_unbound, "the template's claim has no volume",
     "See why with `kubectl describe persistentvolumeclaim`."},
    {Obstacle::volume_limit, "nodes can attach no more volumes", "Add nodes, or use fewer volumes."},
    {Obstacle::devices, "the devices that the template claims are not to be had",
     "Wait for jobs to end, add nodes with such devices, or correct the ResourceClaimTemplate."},
    {Obstacle::ports, "the template's host port is in use",
     "A node has each host port once: add nodes, or take the hostPort out of the template."},
    {Obstacle::pod_rules, "pod affinity or spread rules out the nodes that have room",
     "Add nodes, or loosen the template's affinity or spread. A ReadWriteOnce claim keeps all runners on one node."},
});

/// Each of the job's two pods has a node, and no node suits both.
bool has_no_common_node(const Evidence& evidence) {
  const auto any_suits = [&](bool runner, bool workflow) {
    return std::ranges::any_of(*evidence.nodes, [&](const NodeRoom& room) {
      return (!runner || suits(*room.node, evidence.shape->runner)) &&
             (!workflow || suits(*room.node, evidence.shape->workflow));
    });
  };
  return any_suits(true, false) && any_suits(false, true) && !any_suits(true, true);
}

}  // namespace

void name_obstacle(Finding& finding, const model::Pod& pod, const Evidence& evidence) {
  if (pod.scout && has_no_common_node(evidence)) {
    finding.message += "; no node suits both the runner and the workflow pod, which share a volume";
    finding.remedies.assign(1,
                            "Make the work volume ReadWriteMany, use containerMode kubernetes-novolume, or give "
                            "both templates nodes in common.");
    return;
  }
  const auto* words = std::ranges::find(obstacles, pod.unschedulable.obstacle(), &Words::obstacle);
  const auto has = [&](NodeCause::Kind kind) { return std::ranges::contains(finding.nodes, kind, &NodeCause::kind); };
  // Keeping away from a sentry is such a rule too.
  if (words == obstacles.end() || (words->obstacle == Obstacle::pod_rules && !has(NodeCause::Kind::has_room))) return;
  finding.message += formatted("{} {}", has(NodeCause::Kind::has_room) ? ", but" : ";", words->cause);
  if (words->obstacle != Obstacle::ports || has(NodeCause::Kind::has_room))
    finding.remedies.emplace(finding.remedies.begin(), words->remedy);
}

}  // namespace berth::explain
