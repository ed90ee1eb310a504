#include "plan/node_groups/node_group.hpp"

#include <algorithm>

#include "plan/node_groups/steps.hpp"

namespace berth::plan {
namespace groups {
namespace {

using State = Member::State;

/// With the default of 5 minutes this is Cluster Autoscaler's 30.
constexpr int longest_backoff_factor = 6;
/// A provider that reports a failure may try again for this part of the time-out.
constexpr int part_for_retries = 10;

/// A deadline counts as a failure once, however many plans find it passed.
void note_failure(const Round& round, Survey& survey, Time deadline, GroupReason failure) {
  GroupMemory& memory = survey.report.memory;
  if (deadline > memory.failed_at) back_off(memory, *survey.spec, std::move(failure), round.now);
}

State state_without_node(Round& round, Survey& survey, const model::Machine& machine) {
  const Duration timeout = survey.spec->provision_timeout;
  const bool has_failed =
      machine.failed || (!machine.complaint.empty() && round.reached(machine.created + timeout / part_for_retries));
  if (!has_failed && !round.reached(machine.created + timeout)) return State::coming;
  if (!machine.node.empty()) return State::lost;
  if (has_failed) {
    note_failure(round, survey, machine.created, {Because::machine_failed, machine.name, machine.complaint});
  } else {
    note_failure(round, survey, machine.created + timeout,
                 {.kind = Because::machine_late, .subject = machine.name, .limit = timeout});
  }
  return State::overdue;
}

State state_with_node(Round& round, Survey& survey, const Site& site, Time ordered) {
  if (site.ever_held) return State::arrived;
  const std::string flaw = unfinished(site.node(), *survey.spec);
  if (flaw.empty()) return State::arrived;
  const Duration timeout = survey.spec->provision_timeout;
  const Time deadline = ordered + timeout;
  if (!round.reached(deadline)) return State::coming;
  // A flaw that is seen only long afterwards says nothing about new nodes.
  if (site.first_seen >= deadline || round.now >= deadline + timeout) return State::arrived;
  note_failure(round, survey, deadline,
               {.kind = Because::node_unfinished, .subject = site.node().name, .words = flaw, .limit = timeout});
  return State::overdue;
}

void find_machines(Round& round, Survey& survey) {
  survey.members.reserve(survey.group->machines->size());
  for (const auto& [name, machine] : *survey.group->machines) {
    Member member{.machine = &machine, .site = round.census->site_of(machine), .state = State::deleting};
    if (!machine.deleting) {
      member.state = member.site != nullptr ? state_with_node(round, survey, *member.site, machine.created)
                                            : state_without_node(round, survey, machine);
    }
    survey.members.push_back(member);
  }
}

void find_labelled_nodes(Round& round, Survey& survey) {
  for (const auto& [name, site] : round.census->sites()) {
    if (!site.host || !std::ranges::includes(site.node().labels, survey.spec->node.labels)) continue;
    Member member{.site = &site, .state = state_with_node(round, survey, site, site.host->created)};
    // Without a cloud controller, a Node outlives its machine.
    if (member.state == State::arrived && !site.node().ready && site.holders == 0) member.state = State::deleting;
    survey.members.push_back(member);
  }
}

void count_members(Survey& survey) {
  GroupReport& report = survey.report;
  int present = survey.group->busy;
  report.ready = present;
  for (const auto& [machine, site, state] : survey.members) {
    present += state != State::deleting ? 1 : 0;
    if (state == State::deleting ? machine != nullptr : site != nullptr && site->marked()) {
      ++report.leaving;
    } else if (state == State::coming) {
      ++report.coming;
    } else if (state == State::arrived && site->node().ready) {
      ++report.ready;
      report.empty += site->holders == 0 ? 1 : 0;
    }
  }
  survey.missing = std::max(report.replicas - present, 0);
  survey.surplus = std::max(present - report.replicas, 0);
}

void await_missing(Round& round, Survey& survey) {
  std::optional<Time>& since = survey.report.memory.waiting_since;
  if (survey.missing == 0) {
    since.reset();
    return;
  }
  since = since.value_or(round.now);
  const Duration timeout = survey.spec->provision_timeout;
  survey.missing_overdue = round.reached(*since + timeout);
  if (survey.missing_overdue) {
    note_failure(round, survey, *since + timeout,
                 {.kind = Because::nodes_missing, .count = survey.missing, .limit = timeout});
  } else {
    survey.report.coming += survey.missing;
  }
}

Survey survey_group(Round& round, const GroupState& group) {
  Survey survey{.group = &group,
                .spec = group.spec,
                .new_node = group.new_node,
                .report = {.memory = group.memory, .replicas = group.replicas}};
  survey.new_room = group.new_node->allocatable - round.census->overhead_on(*group.new_node);
  group.machines != nullptr ? find_machines(round, survey) : find_labelled_nodes(round, survey);
  count_members(survey);
  await_missing(round, survey);
  return survey;
}

}  // namespace

bool Round::reached(Time time) {
  if (now < time) plan.next = std::min(plan.next.value_or(time), time);
  return now >= time;
}

}  // namespace groups

void back_off(GroupMemory& memory, const model::NodeGroupSpec& spec, GroupReason failure, Time now) {
  if (now - memory.failed_at >= group_failure_memory) memory.failures = 0;
  memory.failed_at = now;
  if (now < memory.retry_at) return;
  const int factor = std::min(1 << std::clamp(memory.failures, 0, 3), groups::longest_backoff_factor);
  ++memory.failures;
  memory.retry_at = now + spec.first_backoff * factor;
  memory.failure = std::move(failure);
}

std::optional<GroupReason> hazard_of(const ShrinkGroup& step, const model::Machines& machines) {
  using enum GroupReason::Kind;
  std::set<std::string_view> sets;
  int staying = 0;
  for (const auto& [name, machine] : machines) {
    if (machine.deleting) continue;
    sets.insert(machine.set);
    const bool meant = std::ranges::contains(step.machines, ObjectRef{name, machine.uid});
    const bool named = machine.named != model::Machine::Named::no;
    if (meant != named) return GroupReason{named ? also_named : not_named, name};
    if (meant && !machine.node.empty() && !std::ranges::contains(step.nodes, machine.node.text(), &ObjectRef::name))
      return GroupReason{node_came, name};
    staying += meant ? 0 : 1;
  }
  if (sets.size() > 1) return GroupReason{rollout_began};
  if (staying > step.to) return GroupReason{.kind = too_many_stay, .count = staying};
  return std::nullopt;
}

GroupPlan plan_node_groups(const Census& census, const IsPromised& is_promised, std::span<const GroupState> groups,
                           Duration delay, Time now) {
  groups::Round round{.census = &census, .is_promised = &is_promised, .delay = delay, .now = now};
  for (const GroupState& group : groups) round.surveys.push_back(groups::survey_group(round, group));
  // Removals come first, because a cordon that is lifted is room that need not be bought.
  plan_removals(round);
  if (!groups.empty()) plan_growth(round);
  for (groups::Survey& survey : round.surveys) round.plan.reports.push_back(std::move(survey.report));
  return std::move(round.plan);
}

}  // namespace berth::plan
