#include "control/report/conditions.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "plan/ceiling/autoscale.hpp"

namespace berth::control {
namespace {

Condition reserved(const plan::PoolState& state, const plan::Plan& plan) {
  const model::PoolSpec& spec = *state.settings.spec;
  const std::optional<int> ceiling = plan::ceiling_slots(state);
  const plan::Counts& counts = plan.counts;
  if (plan.room_wait) return fails("Reserved", explain::in_words(*plan.room_wait));
  if (counts.reserved < counts.wanted) {
    return fails("Reserved", {"Reserving", formatted("{} of {} secured; the rest are starting", counts.reserved,
                                                     counted(counts.wanted, "slot"))});
  }
  if (ceiling && spec.max_runners != 0 && counts.desired_runners + counts.wanted >= *ceiling) {
    return holds("Reserved", spec.max_runners ? "AtMaxRunners" : "AtCeiling",
                 formatted("the pool is at its ceiling of {}: {}", *ceiling, explain::ceiling_in_words(state).message));
  }
  if (spec.reserve.max && counts.wanted >= spec.reserve.max)
    return holds("Reserved", "AtReserveMax", formatted("unclaimed slots are at reserve.max, {}", *spec.reserve.max));
  return holds("Reserved", "Secured", "every slot that is wanted is secured");
}

Condition nodes_healthy(const plan::Plan& plan) {
  constexpr std::size_t most_named = 5;
  const plan::Suspects& suspects = plan.memory.suspects;
  std::vector<std::string> lines;
  bool is_proven = false;
  for (const auto& [node, suspect] : suspects.nodes) {
    if (!suspect.is_proven && !std::ranges::contains(plan.shunned, node)) continue;
    is_proven |= suspect.is_proven;
    if (lines.size() < most_named) lines.push_back(explain::in_words(node, suspect));
  }
  if (lines.empty()) return holds("NodesHealthy", "NoneFailing", "no node is known to fail the pool's pods");
  if (plan.shunned.size() > most_named) lines.push_back(formatted("{} are set aside in all", plan.shunned.size()));
  return fails("NodesHealthy", {is_proven ? "NodeFailing" : "ComparingNodes", join(lines, "; ")});
}

Condition sized(const plan::PoolState& state) {
  const explain::Statement words = explain::ceiling_in_words(state);
  if (plan::ceiling_slots(state) == 0 && state.sized.basis != plan::Ceiling::Basis::max_runners)
    return fails("Sized", {"NoRoom", words.message});
  const bool is_blind = plan::follows_memory_use(state) && state.autoscaled.blind;
  return is_blind ? fails("Sized", words) : holds("Sized", words.reason, words.message);
}

}  // namespace

Condition holds(std::string_view type, std::string reason, std::string message) {
  return {type, "True", std::move(reason), std::move(message)};
}

Condition fails(std::string_view type, const Problem& problem) {
  return {type, "False", problem.reason, problem.message};
}

JsonArray render(const std::vector<Condition>& conditions, JsonView previous, std::int64_t generation, Time wall_time) {
  JsonArray rendered;
  for (const Condition& condition : conditions) {
    const JsonView before = previous["conditions"].find("type", condition.type);
    const bool unchanged = before["status"].view() == condition.status;
    rendered.push_back(
        {{"type", condition.type},
         {"status", condition.status},
         {"reason", condition.reason},
         {"message", printable(condition.message, longest_message)},
         {"observedGeneration", generation},
         {"lastTransitionTime", unchanged ? before["lastTransitionTime"].string() : format_time(wall_time)}});
  }
  return rendered;
}

void doubt_decisions(std::vector<Condition>& conditions, const Problem& stale) {
  constexpr std::array decided{"Reserved",      "NodesHealthy",   "RoomGranted",
                               "JobPodsPlaced", "RunnersHealthy", "Scheduled"};
  for (Condition& condition : conditions) {
    if (std::ranges::contains(decided, condition.type))
      condition = {condition.type, "Unknown", stale.reason, stale.message};
  }
}

Json stored_but_not_ready(JsonView previous, const Problem& why, std::int64_t generation, Time wall_time) {
  JsonArray conditions = render({fails("Ready", why)}, previous, generation, wall_time);
  for (const JsonView condition : previous["conditions"].array()) {
    if (condition["type"].view() != "Ready") conditions.push_back(condition.json());
  }
  JsonObject status = previous.object();
  status["conditions"] = std::move(conditions);
  return status;
}

Problem stale_view(std::string why) {
  return {"ClusterViewStale", std::move(why)};
}

std::optional<Problem> describe(const std::vector<model::FieldError>& errors) {
  if (errors.empty()) return std::nullopt;
  std::vector<std::string> lines;
  lines.reserve(errors.size());
  for (const model::FieldError& error : errors) lines.push_back(error.path + ": " + error.detail);
  return Problem{"InvalidSpec", join(lines, "; ")};
}

std::vector<Condition> room_conditions(const plan::PoolState& state, const plan::Plan& plan,
                                       const std::optional<std::string>& priority_problem,
                                       const std::optional<Condition>& twins,
                                       const std::optional<Condition>& architecture) {
  std::vector<Condition> conditions;
  if (architecture) conditions.push_back(*architecture);
  if (state.settings.shape.empty()) return conditions;
  const model::PoolSpec& spec = *state.settings.spec;
  conditions.push_back(reserved(state, plan));
  if (plan::ceiling_slots(state) && (spec.sizing || !spec.max_runners)) conditions.push_back(sized(state));
  conditions.push_back(priority_problem ? fails("PrioritiesOrdered", {"DoesNotOutrank", *priority_problem})
                                        : holds("PrioritiesOrdered", "Outranks", "each pod outranks its placeholder"));
  if (twins) conditions.push_back(*twins);
  conditions.push_back(nodes_healthy(plan));
  return conditions;
}

Json ceiling_field(const plan::PoolState& state) {
  const auto slots = plan::ceiling_slots(state);
  return slots ? Json(*slots) : Json();
}

}  // namespace berth::control
