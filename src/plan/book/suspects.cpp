#include "plan/book/suspects.hpp"

#include <algorithm>

#include "plan/timing.hpp"

namespace berth::plan {

using model::Role;

void Suspects::note_failure(const Name& node, Role role, Time created, Sign sign, Time now) {
  const auto known = nodes.find(node);
  if (known == nodes.end() ? now < template_blamed_until : created <= known->second.at) return;
  Node& suspect = nodes[node];
  // A placeholder that runs would not clear a runner's failure.
  if (suspect.failures == 0 || role == Role::runner) suspect.role = role;
  suspect.sign = std::move(sign);
  suspect.at = now;
  // While it may be the template, the pool's own back-off applies.
  suspect.failures = suspect.is_proven ? suspect.failures + 1 : 1;
  suspect.retry_at = now + std::min(longest_node_pause, first_node_pause * (1 << std::min(suspect.failures - 1, 8)));
}

std::vector<Name> Suspects::note_start(const Name& node, Role role, Time started) {
  const auto bears_on = [&](const Node& suspect) { return role == Role::runner || role == suspect.role; };
  if (role == Role::runner) template_blamed_until = {};
  const auto own = nodes.find(node);
  // A runner that has long been idle there says nothing about new ones.
  if (own != nodes.end() && bears_on(own->second) && started + trial_time > own->second.at) nodes.erase(own);
  std::vector<Name> proven;
  for (auto& [name, suspect] : nodes) {
    if (name != node && bears_on(suspect) && !std::exchange(suspect.is_proven, true)) proven.push_back(name);
  }
  return proven;
}

void Suspects::blame_template(Time now) {
  if (std::erase_if(nodes, [](const auto& entry) { return !entry.second.is_proven; }) > 1)
    template_blamed_until = now + template_blame_time;
}

bool Suspects::is_proven_bad(const Name& node) const {
  const auto found = nodes.find(node);
  return found != nodes.end() && found->second.is_proven;
}

}  // namespace berth::plan
