// Why no node takes a pod.

#include <algorithm>
#include <set>
#include <span>

#include "base/text.hpp"
#include "explain/steps.hpp"

namespace berth::explain {
namespace {

using model::Role;
using Kind = NodeCause::Kind;
using Cause = std::pair<Kind, std::string>;

constexpr std::size_t max_examples = 3;
/// A cluster can have a taint of its own on every node.
constexpr std::size_t max_causes = 12;

/// A pod as a node sees it. A scout has to suit both sides of its job.
struct Applicant {
  std::vector<model::PodShape> sides;
  /// The same, tolerating every taint.
  std::vector<model::PodShape> selectors;
  model::Resources need;
  /// The nodes that the pool has set aside.
  std::set<Name> marked;
};

Applicant applicant_for(const PodEvidence& entry, const Evidence& evidence) {
  const model::Pod& pod = *entry.pod;
  const model::SlotShape& shape = *evidence.shape;
  Applicant applicant{.need = with_pod_slot(pod.requests)};
  for (const PodEvidence& other : evidence.pods) {
    if (other.pod->sentry && other.pod->occupies_node()) applicant.marked.insert(other.pod->node);
  }
  if (pod.scout || is_runner_side(pod.role)) applicant.sides.push_back(shape.runner);
  if (pod.scout || !is_runner_side(pod.role)) applicant.sides.push_back(shape.workflow);
  // The cluster may have added tolerations too.
  for (model::PodShape& side : entry.shape ? std::span(applicant.sides) : std::span<model::PodShape>())
    side.tolerations = entry.shape->tolerations;
  if (entry.shape) applicant.sides.push_back(*entry.shape);
  // Berth has narrowed those, and would widen them for a node that had room.
  if (entry.shape && (pod.held || pod.burst_only)) applicant.sides.back().terms.clear();
  applicant.selectors = applicant.sides;
  for (model::PodShape& side : applicant.selectors) side.tolerations = {{.any_value = true}};
  return applicant;
}

/// Empty if it is the affinity that fails.
std::string missing_label(const model::Node& node, const model::PodShape& shape) {
  for (const auto& [key, value] : shape.node_selector) {
    const auto found = node.labels.find(key);
    if (found == node.labels.end() || found->second != value) return formatted("{}={}", key, value);
  }
  return {};
}

const model::Taint* repelling_taint(const model::Node& node, const model::PodShape& shape) {
  for (const model::Taint& taint : node.taints) {
    const auto allows = [&](const model::Toleration& toleration) { return tolerates(toleration, taint); };
    if (taint.effect != "PreferNoSchedule" && std::ranges::none_of(shape.tolerations, allows)) return &taint;
  }
  return nullptr;
}

/// A cause that outlasts another comes before it: uncordoning a node that the pod does not select would not help.
Cause cause_on(const NodeRoom& room, const Applicant& applicant) {
  const model::Node& node = *room.node;
  for (const model::PodShape& side : applicant.selectors) {
    if (!suits(node, side)) return {Kind::not_selected, missing_label(node, side)};
  }
  if (!applicant.need.fits_in(node.allocatable))
    return {Kind::too_small, join(applicant.need.lacking_in(node.allocatable), " and ")};
  if (!node.ready) return {Kind::not_ready, ""};
  if (is_draining(node)) return {Kind::cordoned, ""};
  for (const model::PodShape& side : applicant.sides) {
    if (const model::Taint* taint = repelling_taint(node, side)) return {Kind::tainted, taint->key};
  }
  if (applicant.marked.contains(node.name)) return {Kind::set_aside, ""};
  const auto lacking = applicant.need.lacking_in(room.free);
  return {lacking.empty() ? Kind::has_room : Kind::full, join(lacking, " and ")};
}

std::vector<NodeCause> count_nodes(const std::vector<NodeRoom>& nodes, const Applicant& applicant) {
  std::map<Cause, NodeCause> counts;
  for (const NodeRoom& room : nodes) {
    Cause cause = cause_on(room, applicant);
    if (cause.first == Kind::tainted && counts.size() >= max_causes && !counts.contains(cause)) cause.second.clear();
    NodeCause& count = counts[cause];
    if (count.count++ == 0) {
      count.kind = cause.first;
      count.subject = printable(cause.second, 200);
    }
    if (count.examples.size() < max_examples) count.examples.push_back(printable(room.node->name));
  }
  std::vector<NodeCause> causes;
  causes.reserve(counts.size());
  for (auto& [cause, count] : counts) causes.push_back(std::move(count));
  std::ranges::stable_sort(causes, {}, [](const NodeCause& cause) { return std::pair(cause.kind, -cause.count); });
  return causes;
}

std::string remedy_on(const NodeCause& cause, std::string_view field) {
  const std::string nodes = counted(cause.count, "node");
  switch (cause.kind) {
    case Kind::full:
      if (cause.subject.starts_with(model::port_prefix))
        return formatted("A node has each host port once: add nodes, or take the hostPort out of {}.", field);
      return formatted("Wait for pods to end, add nodes, or request less {} in {}.", cause.subject, field);
    case Kind::too_small:
      return formatted("Add nodes with more {}, or request less in {}.", cause.subject, field);
    case Kind::cordoned:
      return formatted("Uncordon {} when the drain is over: `kubectl uncordon {}`.", nodes, cause.examples.front());
    case Kind::not_ready:
      return formatted("Repair {}: `kubectl describe node {}`.", nodes, cause.examples.front());
    case Kind::tainted:
      return formatted("To use {} more, tolerate {} in {}.", nodes,
                       cause.subject.empty() ? "their taints" : cause.subject, field);
    case Kind::not_selected:
      return formatted(
          "Label more nodes, or widen the selector in {} or spec.placement. A webhook, a RuntimeClass or a "
          "StorageClass can narrow it too, which `berth render --pods` shows.",
          field);
    case Kind::set_aside:
      return formatted(
          "Add nodes. The pool's pods do not start on {}, or it can attach no more volumes, or has too few pods left "
          "for a job.",
          cause.examples.front());
    case Kind::has_room:
      break;
  }
  return "If this lasts, read the scheduler's message: pod affinity, spread, volumes and host ports count too.";
}

std::string requests_in_words(const model::Resources& requests) {
  std::vector<std::string> parts;
  for (const auto& [name, amount] : requests.entries()) {
    if (amount > 0) parts.push_back(formatted("{} {}", name, model::format_quantity(amount)));
  }
  return parts.empty() ? "nothing" : join(parts, ", ");
}

/// `oldest` is the first to be allowed a new node.
void add_scale_up(Finding& finding, const model::PlacementSpec& placement, const PodEvidence& oldest, Time now) {
  const Duration left = std::min(oldest.waiting_since, now) + placement.scale_up_delay - now;
  if (left > 0s && is_placeholder(oldest.pod->role) && oldest.pod->runner.empty()) {
    finding.reason = "ScaleUpDelayed";
    finding.burst_in = std::chrono::ceil<std::chrono::seconds>(left);
    finding.message += formatted("; {} in {}", placement.burst ? "burst starts" : "a node may be added",
                                 format_duration(*finding.burst_in));
    finding.remedies.push_back(
        formatted("To get a node sooner, shorten scaleUpDelay, now {}.", format_duration(placement.scale_up_delay)));
  } else if (placement.burst) {
    finding.message += "; a burst node is due";
    finding.remedies.emplace_back("If none comes, check the node autoscaler's limits, or `kubectl get nodegroups`.");
  }
}

Finding explain_role(const Evidence& evidence, const std::vector<const PodEvidence*>& pods, std::string_view noun,
                     Time now) {
  const PodEvidence& oldest = **std::ranges::min_element(pods, {}, &PodEvidence::waiting_since);
  const model::Pod& pod = *oldest.pod;
  const bool runner_side = is_runner_side(pod.role);
  Finding finding{
      .health = Health::waiting,
      .reason = "Unschedulable",
      .message = formatted("{} {} Pending", counted(std::ssize(pods), noun), pods.size() == 1 ? "is" : "are"),
      .detail = printable(formatted("Each requests {}. The scheduler says: {}", requests_in_words(pod.requests),
                                    pod.unschedulable.words),
                          1000),
      .nodes = count_nodes(*evidence.nodes, applicant_for(oldest, evidence))};

  // Nodes that were never meant for the pool are worth a remedy only when there are no others.
  const auto is_near_miss = [](const NodeCause& cause) {
    return cause.kind != Kind::not_selected && cause.kind != Kind::too_small;
  };
  const bool has_near_miss = std::ranges::any_of(finding.nodes, is_near_miss);
  std::vector<std::string> counts;
  for (const NodeCause& cause : finding.nodes) {
    counts.push_back(formatted("{} {}", counts.empty() ? counted(cause.count, "node") : std::to_string(cause.count),
                               cause.predicate()));
    std::string remedy = remedy_on(cause, runner_side ? "spec.template" : "spec.workflowTemplate");
    const bool is_named_below =
        cause.kind == Kind::has_room && pod.unschedulable.obstacle() != model::Refusal::Obstacle::none;
    if ((is_near_miss(cause) || !has_near_miss) && !is_named_below && !std::ranges::contains(finding.remedies, remedy))
      finding.remedies.push_back(std::move(remedy));
  }
  finding.message += "; " + (counts.empty() ? "the cluster has no nodes" : join(counts, ", "));
  if (counts.empty()) finding.remedies.emplace_back("Add a node.");
  name_obstacle(finding, pod, evidence);
  add_scale_up(finding, runner_side ? evidence.spec->placement : evidence.spec->workflow_placement, oldest, now);
  return finding;
}

}  // namespace

std::string NodeCause::predicate() const {
  const bool one = count == 1;
  const std::string_view is = one ? "is" : "are";
  const std::string_view has = one ? "has" : "have";
  const std::string_view lacks = one ? "lacks" : "lack";
  switch (kind) {
    case Kind::full:
      return formatted("{} {}", lacks, subject == "pods" ? "room for another pod" : subject);
    case Kind::too_small:
      return formatted("{} too little {} even when empty", has, subject);
    case Kind::cordoned:
      return formatted("{} cordoned", is);
    case Kind::not_ready:
      return formatted("{} not Ready", is);
    case Kind::tainted:
      return subject.empty() ? formatted("{} another taint", has) : formatted("{} the taint {}", has, subject);
    case Kind::not_selected:
      return subject.empty() ? formatted("{} outside the node affinity", is)
                             : formatted("{} the label {}", lacks, subject);
    case Kind::set_aside:
      return formatted("{} set aside", is);
    case Kind::has_room:
      break;
  }
  return formatted("{} room", has);
}

std::vector<Finding> explain_unschedulable(const Evidence& evidence, Time now) {
  if (evidence.nodes == nullptr || evidence.shape == nullptr) return {};
  std::map<Role, std::vector<const PodEvidence*>> by_role;
  for (const PodEvidence& entry : evidence.pods) {
    const model::Pod& pod = *entry.pod;
    // A pinned pod has one node to go to, so a count of the others would mislead.
    const bool seeks_a_node = pod.node.empty() && pod.pinned_to.empty() && !pod.terminating && !pod.finished();
    if (seeks_a_node && pod.unschedulable && (is_placeholder(pod.role) || pod.role == Role::worker))
      by_role[pod.role].push_back(&entry);
  }
  std::vector<Finding> findings;
  for (const auto& [role, pods] : by_role) {
    std::string_view noun = evidence.spec->workers ? "placeholder" : "runner placeholder";
    if (role == Role::worker) noun = "worker";
    if (role == Role::workflow_placeholder) noun = "workflow placeholder";
    findings.push_back(explain_role(evidence, pods, noun, now));
  }
  return findings;
}

}  // namespace berth::explain
