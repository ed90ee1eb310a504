#include "plan/steps/standing.hpp"

#include <algorithm>

namespace berth::plan {
namespace {

using model::Resources;
using model::Role;

/// Of CPU and memory.
double larger_share(const Resources& part, const Resources& whole) {
  const auto share = [](model::Milli some, model::Milli all) {
    return all > 0 ? static_cast<double>(some) / static_cast<double>(all) : 0;
  };
  return std::max({0.0, share(part.cpu(), whole.cpu()), share(part.memory(), whole.memory())});
}

bool is_twin(const Tracked& pod) {
  return pod.pod.purpose == model::Purpose::move && pod.slot != nullptr && pod.slot->parts.at(pod.part).next == &pod;
}

}  // namespace

bool is_idle(const Tracked& pod) {
  const bool is_unclaimed = pod.is_placeholder() && pod.pod.runner.empty();
  return is_unclaimed || !pod.alive() ||
         ((pod.is_placeholder() || pod.serving()) && !pod.has_job() && pod.pod.protection != model::Protection::full);
}

double load_of(const model::Node& node, const Resources& free) {
  return larger_share(node.allocatable - free, node.allocatable);
}

NodeStanding standing_of(const Ledger& ledger, const model::Node& node) {
  using enum NodeStanding::Hold;
  NodeStanding standing{.free = ledger.free_room(node), .node = &node};
  standing.load = load_of(node, standing.free);
  // A renewal must not change how a node looks to other pools.
  if (ledger.promises_on(node.name) > 0) {
    standing.hold = idle_room;
    standing.idle_room = ledger.promised_room(node.name);
  }
  if (ledger.has_lodgers(node.name)) standing.hold = lodgers;
  for (const auto& [book, pod] : ledger.residents(node.name)) {
    if (pod->footprint.kind != Footprint::Kind::taken) continue;
    standing.hold = std::max(standing.hold, is_idle(*pod) ? idle_room : job);
    if (standing.hold == job) return standing;
    standing.idle_room += pod->footprint.amount;
    if (is_twin(*pod)) standing.twins += pod->footprint.amount;
  }
  if (has_taint(node, model::unneeded_taint)) standing.hold = none;
  return standing;
}

bool could_go(const NodeStanding& node) {
  return node.hold < NodeStanding::Hold::lodgers || (node.hold == NodeStanding::Hold::lodgers && node.load < 0.5);
}

std::set<Name> choose_keepers(const Draft& draft, Role role) {
  const auto is_busy = [](const Ledger::Resident& each) { return !is_idle(*each.tracked); };
  std::vector<NodeStanding> idle;
  Resources rest;
  for (const model::Node* node : draft.open_nodes(role)) {
    if (std::ranges::any_of(draft.ledger.residents(node->name), is_busy)) continue;
    NodeStanding standing = standing_of(draft.ledger, *node);
    if (standing.hold != NodeStanding::Hold::idle_room) continue;
    rest += standing.idle_room - standing.twins;
    idle.push_back(std::move(standing));
  }
  const auto is_burst = [&](const NodeStanding& it) { return draft.is_overflow(it.node->name, role); };
  std::ranges::sort(idle, {}, [&](const NodeStanding& it) {
    return std::tuple(is_burst(it), larger_share(rest, it.node->allocatable), -it.load, it.node->name);
  });
  const auto holds_rest = [&](const NodeStanding& it) { return rest.fits_in(it.free + it.idle_room); };
  std::set<Name> keepers;
  for (auto next = idle.begin(); next != idle.end(); ++next) {
    if (holds_rest(*next)) {
      const auto size = [&](const NodeStanding& it) {
        return std::tuple(!holds_rest(it), is_burst(it), it.node->allocatable.cpu());
      };
      keepers.insert(std::ranges::min_element(next, idle.end(), {}, size)->node->name);
      break;
    }
    keepers.insert(next->node->name);
    rest -= next->free + next->idle_room;
  }
  return keepers;
}

}  // namespace berth::plan
