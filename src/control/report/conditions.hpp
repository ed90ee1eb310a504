#pragma once

#include "explain/words.hpp"
#include "plan/decide.hpp"

// The conditions that every kind's status is made of.
namespace berth::control {

using Problem = explain::Statement;

/// One may hold commands for every pool of a namespace. Kubernetes allows 32,768 bytes.
inline constexpr std::size_t longest_message = 30'000;

struct Condition {
  std::string_view type;
  std::string_view status;
  std::string reason;
  std::string message;
};

Condition holds(std::string_view type, std::string reason, std::string message);
Condition fails(std::string_view type, const Problem& problem);

/// Conditions whose status has not changed since `previous`, a status, keep their transition time.
JsonArray render(const std::vector<Condition>& conditions, JsonView previous, std::int64_t generation, Time wall_time);

/// No decision is made on a stale view, so those that tell of one become Unknown.
void doubt_decisions(std::vector<Condition>& conditions, const Problem& stale);
/// The stored status with only Ready changed, for a pool of which nothing else is known.
Json stored_but_not_ready(JsonView previous, const Problem& why, std::int64_t generation, Time wall_time);
Problem stale_view(std::string why);

std::optional<Problem> describe(const std::vector<model::FieldError>& errors);

/// Reserved, NodesHealthy, PlaceholdersMatch, PrioritiesOrdered, and those of Sized and ArchitectureKnown that apply.
std::vector<Condition> room_conditions(const plan::PoolState& state, const plan::Plan& plan,
                                       const std::optional<std::string>& priority_problem,
                                       const std::optional<Condition>& twins,
                                       const std::optional<Condition>& architecture);

/// Null for no limit.
Json ceiling_field(const plan::PoolState& state);

}  // namespace berth::control
