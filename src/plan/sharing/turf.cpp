#include "plan/sharing/turf.hpp"

#include <algorithm>
#include <numeric>

namespace berth::plan {
namespace {

using model::Resources;
using model::Role;
using Layout = model::SlotShape::Layout;

constexpr int most_pods = 100'000;

/// Ports and volumes limit each node, and have no meaning as a sum.
Resources summable(const Resources& amounts) {
  Resources plain;
  for (const auto& [name, amount] : amounts.entries()) {
    if (amount > 0 && name != model::attached_volumes && !name.starts_with(model::port_prefix)) plain.set(name, amount);
  }
  return plain;
}

double dominant_share(const Resources& need, const Resources& whole) {
  double share = 0;
  for (const auto& [name, amount] : need.entries())
    share = std::max(share, static_cast<double>(amount) / static_cast<double>(std::max(amount, whole[name])));
  return share;
}

}  // namespace

Resources room_needed(const model::SlotShape& shape, Role role) {
  if (shape.layout != Layout::one_node) return with_pod_slot(side_of(shape, role).requests);
  return with_pod_slot(shape.runner.requests) + with_pod_slot(shape.workflow.requests).times(shape.workflow_pods);
}

bool suits_whole_job(const model::Node& node, const model::SlotShape& shape) {
  return shape.layout != Layout::one_node || (suits(node, shape.runner) && suits(node, shape.workflow));
}

/// Splits the nodes into patches, side by side.
class Turf::Survey {
 public:
  Survey(std::span<const Contender> pools, const NodeIndex* nodes, const NodeUse* others)
      : nodes_(nodes), others_(others) {
    spots_.reserve(nodes->all().size());
    for (const Contender& pool : pools) {
      if (!pool.spec().workers) continue;
      for (const auto& [name, pod] : pool.state->pods) {
        if (pod.pod.role == Role::worker && pod.pod.occupies_node()) workers_[pod.pod.node] += pod.footprint.amount;
      }
    }
  }

  std::size_t side_for(const Contender& pool, Role role) {
    const model::SlotShape& shape = *pool.shape;
    const bool is_for_jobs = !pool.spec().workers;
    const bool is_tied = shape.layout == Layout::one_node;
    const Resources need = room_needed(shape, role);
    const auto [known, is_new] = known_.try_emplace(
        {need, side_of(shape, role), is_tied ? shape.workflow : model::PodShape(), is_for_jobs}, needs_.size());
    if (!is_new) return known->second;
    needs_.push_back(summable(need));
    auto& fitting = fitting_.emplace_back();
    std::map<std::size_t, std::size_t> split;
    for (const model::Node* node : nodes_->open_to(side_of(shape, role))) {
      if (!suits_whole_job(*node, shape)) continue;
      Spot& spot = spot_of(*node);
      const int pods = need.copies_in(spot.room, most_pods);
      // Workers never give room back.
      const auto workers = is_for_jobs ? workers_.find(node->name) : workers_.end();
      if (pods == 0 || (workers != workers_.end() && !need.fits_in(spot.room - workers->second))) continue;
      const auto [half, is_first] = split.try_emplace(spot.patch, sides_of_patch_.size());
      if (is_first) sides_of_patch_.push_back(sides_of_patch_[spot.patch] + 1);
      spot.patch = half->second;
      fitting.emplace_back(&spot, pods);
    }
    return known->second;
  }

  void finish(Turf& turf) const {
    turf.patches_.resize(sides_of_patch_.size());
    for (const auto& [node, spot] : spots_) turf.patches_[spot.patch] += spot.room;
    for (Resources& room : turf.patches_) room = summable(room);
    for (std::size_t index = 0; index < needs_.size(); ++index) {
      std::map<std::pair<int, std::size_t>, int> pods;
      for (const auto& [spot, count] : fitting_[index]) pods[{sides_of_patch_[spot->patch], spot->patch}] += count;
      Side& side = turf.sides_.emplace_back(needs_[index]);
      for (const auto& [patch, count] : pods) side.places.push_back({patch.second, count});
    }
  }

 private:
  struct Spot {
    Resources room;
    std::size_t patch = 0;
  };

  Spot& spot_of(const model::Node& node) {
    const auto [entry, is_new] = spots_.try_emplace(&node);
    if (!is_new) return entry->second;
    const auto use = others_->find(node.name);
    entry->second.room = use == others_->end() ? node.allocatable : node.allocatable - use->second;
    return entry->second;
  }

  const NodeIndex* nodes_;
  const NodeUse* others_;
  NodeUse workers_;
  std::map<std::tuple<Resources, model::PodShape, model::PodShape, bool>, std::size_t> known_;
  /// It never grows, so they stay where they are.
  boost::unordered_flat_map<const model::Node*, Spot> spots_;
  /// The first patch is of the nodes that suit none.
  std::vector<int> sides_of_patch_{0};
  /// By side.
  std::vector<Resources> needs_;
  std::vector<std::vector<std::pair<const Spot*, int>>> fitting_;
};

Turf::Turf(std::span<const Contender> pools, const NodeIndex& nodes, const NodeUse& others) {
  Survey survey(pools, &nodes, &others);
  for (const Contender& pool : pools) {
    const bool is_apart = pool.shape->layout == Layout::two_nodes;
    const std::size_t runner = survey.side_for(pool, Role::runner);
    grounds_.push_back({runner, is_apart ? survey.side_for(pool, Role::workflow) : runner});
    workflow_pods_.push_back(is_apart ? pool.shape->workflow_pods : 0);
  }
  survey.finish(*this);
  find_zones(pools);
  find_misfits(pools);
}

/// Each of a slot's pods may fit where all of them together do not.
void Turf::find_misfits(std::span<const Contender> pools) {
  Table table(this);
  for (std::size_t pool = 0; pool < pools.size(); ++pool) {
    if (pools[pool].spec().workers) table.take(pool, pools[pool].claim().working);
  }
  for (std::size_t pool = 0; pool < pools.size(); ++pool) {
    if (workflow_pods_[pool] == 0) continue;
    grounds_[pool].fits = table.take(pool, 1);
    table.undo();
  }
}

void Turf::find_zones(std::span<const Contender> pools) {
  std::vector<std::size_t> parent(patches_.size());
  std::ranges::iota(parent, 0);
  const auto zone_of = [&](std::size_t patch) {
    while (parent[patch] != patch) patch = parent[patch] = parent[parent[patch]];
    return patch;
  };
  for (const Ground& ground : grounds_) {
    const std::vector<Place>& places = sides_[ground.workflow].places;
    for (const Place& place : places) parent[zone_of(place.patch)] = zone_of(places.front().patch);
  }
  std::vector<Resources> totals(patches_.size());
  for (std::size_t patch = 0; patch < patches_.size(); ++patch) totals[zone_of(patch)] += patches_[patch];

  for (std::size_t pool = 0; pool < pools.size(); ++pool) {
    Ground& ground = grounds_[pool];
    const Side& runner = sides_[ground.runner];
    const Side& workflow = sides_[ground.workflow];
    ground.fits = !runner.places.empty() && !workflow.places.empty();
    if (!ground.fits) continue;
    ground.zone = zone_of(workflow.places.front().patch);
    const bool is_together = zone_of(runner.places.front().patch) == ground.zone;
    ground.size = dominant_share(workflow.need.times(workflow_pods_[pool]) + (is_together ? runner.need : Resources()),
                                 totals[ground.zone]);
  }
}

bool Turf::meets(std::size_t pool, Role role, std::size_t other) const {
  const std::size_t own = is_runner_side(role) ? grounds_[pool].runner : grounds_[pool].workflow;
  const auto overlaps = [&](std::size_t side) {
    const auto& places = sides_[side].places;
    return std::ranges::find_first_of(places, sides_[own].places, {}, &Place::patch, &Place::patch) != places.end();
  };
  return overlaps(grounds_[other].runner) || overlaps(grounds_[other].workflow);
}

Turf::Table::Table(const Turf* turf) : turf_(turf), room_(turf->patches_) {
  for (const Side& side : turf->sides_) {
    std::vector<int>& left = pods_left_.emplace_back();
    for (const Place& place : side.places) left.push_back(place.pods);
  }
}

void Turf::Table::book(const Taken& taken, int sign) {
  const Side& side = turf_->sides_[taken.side];
  Resources& room = room_[side.places[taken.place].patch];
  sign > 0 ? room -= side.need.times(taken.pods) : room += side.need.times(taken.pods);
  pods_left_[taken.side][taken.place] -= taken.pods * sign;
}

bool Turf::Table::take_pods(std::size_t side, int pods) {
  const auto& [need, places] = turf_->sides_[side];
  for (std::size_t place = 0; place < places.size() && pods > 0; ++place) {
    const int fitting = need.copies_in(room_[places[place].patch], std::min(pods, pods_left_[side][place]));
    if (fitting == 0) continue;
    book(taken_.emplace_back(side, place, fitting), 1);
    pods -= fitting;
  }
  return pods == 0;
}

bool Turf::Table::take(std::size_t pool, int slots) {
  const Ground& ground = turf_->grounds_[pool];
  taken_.clear();
  if (take_pods(ground.workflow, slots * turf_->workflow_pods_[pool]) && take_pods(ground.runner, slots)) return true;
  undo();
  return false;
}

void Turf::Table::undo() {
  for (const Taken& each : taken_) book(each, -1);
  taken_.clear();
}

}  // namespace berth::plan
