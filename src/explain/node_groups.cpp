#include "explain/node_groups.hpp"

#include <ranges>

#include "base/text.hpp"

namespace berth::explain {
namespace {

std::string_view condition_reason(plan::GroupReason::Kind kind) {
  using enum plan::GroupReason::Kind;
  switch (kind) {
    case backed_off:
      return "BackedOff";
    case shrinking:
      return "Shrinking";
    case at_max_size:
      return "AtMaxSize";
    case node_mismatch:
      return "NodeMismatch";
    case shrinking_disabled:
      return "Disabled";
    case machine_named:
      return "MachineNamed";
    case rolling_out:
      return "RollingOut";
    case replicas_unaccounted:
      return "ReplicasUnaccounted";
    default:
      return {};
  }
}

std::string group_clause(const plan::GroupReason& reason) {
  using enum plan::GroupReason::Kind;
  const auto& [kind, subject, words, count, limit] = reason;
  switch (kind) {
    case reported:
      return words;
    case machine_failed:
      return formatted("machine {} failed{}{}", subject, words.empty() ? "" : ": ", words);
    case machine_late:
      return formatted("machine {} brought no node within {}", subject, format_duration(limit));
    case node_unfinished:
      return formatted("node {} {} after {}", subject, words, format_duration(limit));
    case nodes_missing:
      return formatted("{} did not arrive within {}", counted(count, "node"), format_duration(limit));
    case backed_off:
      return "the group is tried again";
    case shrinking:
      return formatted("{} has {} more than its replicas", subject, counted(count, "node"));
    case at_max_size:
      return formatted("the group has reached its maxSize of {}", count);
    case node_mismatch:
      return formatted("a pod fits spec.node, but the real node {} {}", subject, words);
    case shrinking_disabled:
      return "spec.scaleDown.enabled is false";
    case machine_named:
      return formatted("somebody else has annotated machine {} with {}, so it would go first", subject,
                       model::group_annotation::delete_machine);
    case rolling_out:
      return "with several MachineSets, Cluster API might shrink another than the one meant";
    case replicas_unaccounted:
      return formatted("no node with all of spec.node.labels is known for {}", counted(count, "replica"));
    case pods_wait:
      return "to place " + counted(count, "unschedulable pod");
    case below_min_size:
      return "to reach minSize";
    case never_usable:
      return "it never became usable";
    case stayed_empty:
      return "it has been empty for " + format_duration(limit);
    case pod_came:
      return "a pod has come to it";
    case uncordoned:
      return "somebody has uncordoned it";
    case kept:
      return "scale-down is disabled";
    case at_min_size:
      return "the group is at its minSize";
    case wanted_by_pod:
      return "an unschedulable pod can use it";
    case removal_timed_out:
      return "it could not be removed within " + format_duration(limit);
    case resized_by_other:
      return "the group is being resized by somebody else";
    case removal_cut_short:
      return "its removal was cut short";
    case only_together:
      return "the group's nodes can only go together";
    case unclaimed:
      return "no working group claims it";
    case also_named:
      return formatted("machine {} is also named for removal", subject);
    case not_named:
      return formatted("machine {} is not named for removal", subject);
    case node_came:
      return formatted("machine {} has brought its node after all", subject);
    case rollout_began:
      return "a rollout has begun";
    case too_many_stay:
      return formatted("{} would have to stay", counted(count, "machine"));
  }
  return {};
}

std::string what_went(const plan::ShrinkGroup& step) {
  const auto names = step.nodes | std::views::transform(&plan::ObjectRef::name) | std::ranges::to<std::vector>();
  std::vector<std::string> parts;
  if (!names.empty()) parts.push_back(formatted("{} stayed empty", join(names, ", ")));
  if (const auto absent = step.from - step.to - std::ssize(names); absent > 0)
    parts.push_back(formatted("{} never came", counted(absent, "node")));
  return join(parts, "; ");
}

std::string why_no_group_fits(const plan::PodNotice::NoGroupFits& finding) {
  std::vector<std::string> parts;
  parts.reserve(finding.misfits.size() + 1);
  for (const auto& [group, misfit] : finding.misfits)
    parts.push_back(formatted("{} {}", group, misfit.empty() ? "has nodes unlike its spec.node" : misfit));
  if (finding.more > 0) parts.push_back(formatted("and {} more", finding.more));
  return "no node group would take this pod: " + join(parts, "; ");
}

}  // namespace

Statement in_words(const plan::GroupReason& reason) {
  return {std::string(condition_reason(reason.kind)), group_clause(reason)};
}

std::optional<Statement> why_no_growth(const plan::GroupReport& report) {
  if (!report.cannot_grow) return std::nullopt;
  Statement statement = in_words(*report.cannot_grow);
  if (report.cannot_grow->kind == plan::GroupReason::Kind::backed_off) {
    statement.message = formatted("{}; {} at {}", group_clause(report.memory.failure), statement.message,
                                  format_time(report.memory.retry_at));
  }
  return statement;
}

Statement in_words(const plan::GroupAction& action) {
  const std::string why = group_clause(action.why);
  const Overloaded say{[&](const plan::GrowGroup& step) {
                         return Statement{"ScaledUp", formatted("from {} to {}, {}", step.from, step.to, why)};
                       },
                       [&](const plan::CordonNode& step) {
                         return Statement{"Cordoned", formatted("node {}: {}", step.node.name, why)};
                       },
                       [&](const plan::ReleaseNode& step) {
                         return Statement{"Uncordoned", formatted("node {}: {}", step.node.name, why)};
                       },
                       [&](const plan::SpareMachine& step) {
                         return Statement{"MachineSpared", formatted("machine {}: {}", step.machine.name, why)};
                       },
                       [](const plan::ShrinkGroup& step) {
                         return Statement{"ScaledDown",
                                          formatted("from {} to {}: {}", step.from, step.to, what_went(step))};
                       }};
  return std::visit(say, action.step);
}

std::string in_words(const plan::PodNotice& notice) {
  using Notice = plan::PodNotice;
  const Overloaded say{
      [](const Notice::DelayIgnored& it) {
        const std::string fault = it.own ? formatted("{} is less than --new-pod-scale-up-delay, {}",
                                                     format_duration(*it.own), format_duration(it.least))
                                         : it.own.error();
        return formatted("ignoring {}: {}", model::group_annotation::pod_delay, fault);
      },
      [](const Notice::NotModelled& it) {
        return formatted("no node is added for this pod: it has {}, which Berth does not model", it.constraint);
      },
      [](const Notice::NoGroupFits& it) { return why_no_group_fits(it); }};
  return std::visit(say, notice.finding);
}

}  // namespace berth::explain
