#include "plan/sharing/clearing.hpp"

#include <algorithm>
#include <queue>

#include "plan/sharing/occupants.hpp"

namespace berth::plan {
namespace {

using model::Resources;
using Kind = Occupant::Kind;

/// For one pool at a time. Each costs a beacon, and a probe asks for no more.
constexpr int most_slots_at_once = 64;
/// Of a zone, what may stand empty at a time for slots that need several jobs to end. Each pool may have one beyond it.
constexpr double most_draining = 0.1;

/// A slot that a pool lacks.
struct Request {
  /// It may take what was dealt after this. A taken job has 1, before all that can move.
  int rank = 0;
  /// The dearest that may make way for it.
  Kind reach = Kind::spare;
};

/// A way to make room for one slot.
struct Option {
  struct Cost {
    /// It would eat into room that is being gathered for another pool.
    bool spoils = false;
    /// With the slots of pools that have a queue, which will have jobs before they can go.
    int jobs = 0;
    int idle_runners = 0;
    bool is_new = false;
    /// Slots that their pool will want back.
    int due_slots = 0;
    std::size_t slots = 0;

    auto operator<=>(const Cost&) const = default;
  };

  Cost cost;
  int jobs = 0;
  boost::container::small_vector<const Occupant*, 4> victims;
};

const Clearing* clearing_on(const std::optional<Portion>& portion, const Name& node) {
  if (!portion) return nullptr;
  const auto found = std::ranges::find(portion->clearings, node, &Clearing::node);
  return found == portion->clearings.end() ? nullptr : &*found;
}

bool has_room_for(const Slot& slot, model::Role role) {
  const std::span parts(slot.parts);
  return std::ranges::any_of(is_runner_side(role) ? parts.first(1) : parts.subspan(1),
                             [](const Part& part) { return !part.node().empty(); });
}

int parts_with_room(const Slot& slot) {
  return count_of(slot.parts, &Part::has_own_room);
}

bool is_of_other_kind(const Part& part, model::Role role) {
  return part.tenant != nullptr && part.tenant->is_placeholder() &&
         is_runner_side(part.tenant->pod.role) != is_runner_side(role);
}

/// Of the slots whose pods may be on different nodes, and that have some of their room and no runner.
const Slot* furthest_half(const Contender& pool) {
  if (pool.shape->layout != model::SlotShape::Layout::two_nodes || pool.claim().halves == 0) return nullptr;
  const Slot* furthest = nullptr;
  for (const Slot* slot : pool.state->active) {
    if (is_half(*slot, *pool.shape) && parts_with_room(*slot) > (furthest != nullptr ? parts_with_room(*furthest) : 0))
      furthest = slot;
  }
  return furthest;
}

class Search {
 public:
  Search(std::span<const Contender> pools, std::span<const Hand> hands, const Turf* turf, const Ledger* ledger,
         Time now, std::span<Portion> portions)
      : pools_(pools),
        hands_(hands),
        turf_(turf),
        ledger_(ledger),
        now_(now),
        portions_(portions),
        occupancy_(pools, ledger),
        given_(pools.size()) {
    for (std::size_t pool = 0; pool < pools.size(); ++pool) {
      const auto& before = pools[pool].state->grant.portion;
      for (const Clearing& clearing : before ? std::span(before->clearings) : std::span<const Clearing>()) {
        if (clearing.jobs > 0) gathered_for_.try_emplace(clearing.node, pool);
      }
    }
  }

  /// The next slot that the pool lacks, after `found` others.
  [[nodiscard]] std::optional<Request> request(std::size_t pool, int found) const {
    const Claim& claim = pools_[pool].claim();
    const Duration patience = pools_[pool].spec().reserve.reclaim_after;
    if (!claim.shortage || patience == 0s || found >= std::min(claim.shortage->slots, most_slots_at_once))
      return std::nullopt;
    // No clearing could give it a whole slot, and each would undo another pool's.
    if (!turf_->ground(pool).fits && claim.working == 0) return std::nullopt;
    const bool has_waited = now_ >= claim.shortage->since + patience;
    if (found < claim.owed) return Request{.rank = 1, .reach = has_waited ? Kind::job : Kind::spare};
    const Hand::Step* step = hands_[pool].step_of(claim.held + found + 1);
    if (step == nullptr) return std::nullopt;
    const Kind reach = step->round == Round::open ? Kind::idle_runner : Kind::job;
    return Request{.rank = step->rank + 1, .reach = has_waited ? reach : Kind::spare};
  }

  void serve(std::size_t pool) {
    const Contender& claimant = pools_[pool];
    const model::Role role = claimant.claim().shortage->role;
    const Resources need = room_needed(*claimant.shape, role);
    Request wanted = *request(pool, 0);
    using Entry = std::pair<Option::Cost, std::size_t>;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> cheapest;
    const auto nodes = ledger_->nodes.open_to(side_of(*claimant.shape, role));
    const std::vector<const PoolState*> givers = givers_of_jobs(pool, wanted);
    for (std::size_t index = 0; index < nodes.size(); ++index) {
      if (!occupancy_.may_have_room(*nodes[index], need, givers) || !is_eligible(pool, *nodes[index])) continue;
      if (const auto option = option_on(*nodes[index], pool, need, wanted)) cheapest.emplace(option->cost, index);
    }
    if (cheapest.empty()) dislodge(pool, wanted);
    bool is_draining = false;
    for (int found = 0; !cheapest.empty();) {
      const auto [cost, index] = cheapest.top();
      cheapest.pop();
      // What has been taken since may have made it dearer.
      const auto option = option_on(*nodes[index], pool, need, wanted);
      if (!option) continue;
      cheapest.emplace(option->cost, index);
      if (option->cost != cost) continue;
      if (cost.jobs > 1 && !may_drain(pool, std::exchange(is_draining, true))) return;
      take(*option, *nodes[index], pool, need);
      const auto next = request(pool, ++found);
      if (!next) return;
      wanted = *next;
    }
  }

 private:
  struct Given {
    int slots = 0;
    int halves = 0;
  };

  [[nodiscard]] bool is_eligible(std::size_t pool, const model::Node& node) const {
    return suits_whole_job(node, *pools_[pool].shape) &&
           !pools_[pool].state->memory.suspects.nodes.contains(node.name) &&
           !std::ranges::contains(portions_[pool].futile, node.name, &std::pair<Name, Time>::first);
  }

  /// The whole slots that the pool still holds beyond those that were dealt to it before the request.
  [[nodiscard]] int slots_to_give(std::size_t pool, const Request& request) const {
    return pools_[pool].claim().held - given_[pool].slots - hands_[pool].slots_before(request.rank);
  }

  [[nodiscard]] std::vector<const PoolState*> givers_of_jobs(std::size_t claimant, const Request& request) const {
    std::vector<const PoolState*> givers;
    for (std::size_t pool = 0; pool < pools_.size() && request.reach == Kind::job; ++pool) {
      if (pool != claimant && slots_to_give(pool, request) > 0) givers.push_back(pools_[pool].state);
    }
    return givers;
  }

  /// The slot's own placeholders of the other kind may be what keeps it off a node. They go, if they have somewhere to.
  void dislodge(std::size_t pool, const Request& request) {
    const Contender& claimant = pools_[pool];
    const Slot* slot = furthest_half(claimant);
    if (slot == nullptr || yielded_.contains(slot)) return;
    const model::Role role = claimant.claim().shortage->role;
    const Resources need = room_needed(*claimant.shape, role);
    for (const Part& part : slot->parts) {
      const model::Node* node = is_of_other_kind(part, role) ? ledger_->nodes.find(part.node()) : nullptr;
      if (node == nullptr || !is_open_to(*node, side_of(*claimant.shape, role)) || !is_eligible(pool, *node)) continue;
      Occupancy::OfNode& there = occupancy_.of(*node);
      const auto own = std::ranges::find(there.occupants, slot, &Occupant::slot);
      if (own == there.occupants.end()) continue;
      Resources freed;
      std::vector<Name> in_the_way;
      for (const Part& other : slot->parts) {
        if (!is_of_other_kind(other, role) || other.node() != node->name) continue;
        freed += other.tenant->footprint.amount;
        in_the_way.push_back(other.tenant->name());
      }
      own->room -= freed;
      there.free += freed;
      const auto option = option_on(*node, pool, need, request);
      if (option && has_refuge(pool, part.tenant->pod.role, *node, request)) {
        Clearing& clearing = take(*option, *node, pool, need);
        // They go last, so that the beacon is bound before their replacements are made.
        if (option->victims.empty()) clearing.in_the_way = std::move(in_the_way);
        clearing.clear_since.reset();
        clearing.has_beacon |= beaconed_.insert(node->name).second;
        return;
      }
      own->room += freed;
      there.free -= freed;
    }
  }

  bool has_refuge(std::size_t pool, model::Role role, const model::Node& left, const Request& request) {
    const model::SlotShape& shape = *pools_[pool].shape;
    const Resources need = room_needed(shape, role);
    return std::ranges::any_of(ledger_->nodes.open_to(side_of(shape, role)), [&](const model::Node* node) {
      return node != &left && is_eligible(pool, *node) && option_on(*node, pool, need, request);
    });
  }

  bool may_drain(std::size_t pool, bool has_one) {
    const Turf::Ground& ground = turf_->ground(pool);
    double& draining = draining_[ground.zone];
    if (has_one && draining + ground.size > most_draining) return false;
    draining += ground.size;
    return true;
  }

  /// `chosen` are about to be given too.
  [[nodiscard]] bool may_give(const Occupant& occupant, std::span<const Occupant* const> chosen, std::size_t claimant,
                              const Request& request) const {
    const bool is_whole = occupant.kind != Kind::half;
    const int alike = count_of(chosen, [&](const Occupant* other) {
      return other->pool == occupant.pool && (other->kind != Kind::half) == is_whole;
    });
    const Claim& claim = pools_[occupant.pool].claim();
    const int left = claim.halves - given_[occupant.pool].halves - alike;
    // Placeholders of one kind can fill the nodes that their partners need.
    if (occupant.pool == claimant) return !is_whole && !has_room_for(*occupant.slot, claim.shortage->role) && left > 1;
    if (occupant.kind > request.reach) return false;
    if (is_whole) return slots_to_give(occupant.pool, request) > alike;
    if (!turf_->ground(occupant.pool).fits) return left > 0;
    const int kept_halves = std::max(claim.owed, hands_[occupant.pool].slots_before(request.rank) - claim.held);
    return left > kept_halves && !is_among_furthest_on(occupant, kept_halves);
  }

  /// A slot of three parts would never be completed if its pool could keep just any half in its place.
  [[nodiscard]] bool is_among_furthest_on(const Occupant& half, int count) const {
    const int parts = parts_with_room(*half.slot);
    const auto is_as_far = [&](const Slot* other) {
      return other != half.slot && other->runner() == nullptr && parts_with_room(*other) == parts &&
             !yielded_.contains(other);
    };
    return parts > 1 && std::ranges::count_if(pools_[half.pool].state->active, is_as_far) < count;
  }

  [[nodiscard]] bool is_due(const Occupant& occupant) const {
    const std::size_t pool = occupant.pool;
    return occupant.kind != Kind::half && pools_[pool].claim().held - given_[pool].slots <= hands_[pool].slots();
  }

  /// Idle room goes before any job's, and of each what is beyond its pool's due.
  int pass_of(const Occupant& occupant) {
    return (occupant.kind == Kind::job ? 2 : 0) + (!occupant.was_yielding && is_due(occupant) ? 1 : 0);
  }

  std::optional<Option> option_on(const model::Node& node, std::size_t pool, const Resources& need,
                                  const Request& request) {
    const Occupancy::OfNode& there = occupancy_.of(node);
    Resources balance = there.free - need;
    boost::container::small_vector<const Occupant*, 8> chosen;
    for (const int pass : {0, 1, 2, 3}) {
      for (const Occupant& occupant : there.occupants) {
        if (!need.meets_debt_in(balance)) break;
        if (pass_of(occupant) != pass || yielded_.contains(occupant.slot) || !occupant.room.meets_debt_in(balance) ||
            !may_give(occupant, {chosen.data(), chosen.size()}, pool, request))
          continue;
        balance += occupant.room;
        chosen.push_back(&occupant);
      }
    }
    if (need.meets_debt_in(balance)) return std::nullopt;

    const auto other = gathered_for_.find(node.name);
    Option option{
        .cost = {.spoils = other != gathered_for_.end() && other->second != pool,
                 .is_new = !chosen.empty() && clearing_on(pools_[pool].state->grant.portion, node.name) == nullptr}};
    // A larger one that came later may have made an earlier one needless.
    for (const Occupant* occupant : chosen | std::views::reverse) {
      if (!need.meets_debt_in(balance - occupant->room)) {
        balance -= occupant->room;
        continue;
      }
      option.victims.push_back(occupant);
      option.jobs += occupant->kind == Kind::job ? 1 : 0;
      const bool will_be_taken = occupant->kind != Kind::half && pools_[occupant->pool].claim().has_queue;
      option.cost.jobs += occupant->kind == Kind::job || will_be_taken ? 1 : 0;
      option.cost.idle_runners += occupant->kind == Kind::idle_runner ? 1 : 0;
      option.cost.due_slots += is_due(*occupant) ? 1 : 0;
    }
    option.cost.slots = option.victims.size();
    return option;
  }

  Clearing& take(const Option& option, const model::Node& node, std::size_t pool, const Resources& need) {
    Portion& portion = portions_[pool];
    if (!std::ranges::contains(portion.clearings, node.name, &Clearing::node))
      portion.clearings.push_back(
          {.node = node.name, .role = pools_[pool].claim().shortage->role, .clear_since = now_});
    Clearing& clearing = *std::ranges::find(portion.clearings, node.name, &Clearing::node);
    ++clearing.slots;
    ++portion.goal;
    clearing.jobs += option.jobs;
    Resources& free = occupancy_.of(node).free;
    free -= need;
    for (const Occupant* victim : option.victims) {
      free += victim->room;
      clearing.clear_since.reset();
      yielded_.insert(victim->slot);
      ++(victim->kind == Kind::half ? given_[victim->pool].halves : given_[victim->pool].slots);
      portions_[victim->pool].yields.push_back({victim->slot->id, pools_[pool].key(), victim->kind == Kind::half});
      if (victim->pool != pool) note_wait(portion, *pools_[victim->pool].state);
    }
    // The scheduler binds a pod only if there is room for all that are nominated there, so one goes at a time.
    const Clearing* before = clearing_on(pools_[pool].state->grant.portion, node.name);
    if (!option.victims.empty() || (before != nullptr && before->has_beacon))
      clearing.has_beacon |= beaconed_.insert(node.name).second;
    return clearing;
  }

  void note_wait(Portion& portion, const PoolState& other) const {
    if (!std::ranges::contains(portion.waits_for, other.key)) portion.waits_for.push_back(other.key);
    portion.idle_until = std::max(portion.idle_until, other.polls.expected_lapse(now_));
  }

  std::span<const Contender> pools_;
  std::span<const Hand> hands_;
  const Turf* turf_;
  const Ledger* ledger_;
  Time now_;
  std::span<Portion> portions_;
  Occupancy occupancy_;
  std::vector<Given> given_;
  std::set<const Slot*> yielded_;
  std::set<Name> beaconed_;
  std::map<Name, std::size_t> gathered_for_;
  /// By zone.
  std::map<std::size_t, double> draining_;
};

/// Where there has long been room and the pool is no further, something else keeps it off, such as its affinity.
void note_futile_nodes(const std::optional<Portion>& before, Time now, Portion& portion) {
  for (Clearing& clearing : portion.clearings) {
    const Clearing* earlier = clearing_on(before, clearing.node);
    if (!clearing.clear_since || earlier == nullptr || !earlier->clear_since || before->goal != portion.goal) continue;
    clearing.clear_since = earlier->clear_since;
    if (now >= *clearing.clear_since + slow_bind_patience)
      portion.futile.emplace_back(clearing.node, now + futile_pause);
  }
}

}  // namespace

void choose_clearings(std::span<const Contender> pools, std::span<const Hand> hands, const Turf& turf,
                      const Ledger& ledger, Time now, std::span<Portion> portions) {
  Search search(pools, hands, &turf, &ledger, now, portions);
  std::vector<std::tuple<bool, int, Time, std::size_t>> line;
  for (std::size_t pool = 0; pool < pools.size(); ++pool) {
    const Claim& claim = pools[pool].claim();
    // Whoever is first gets the next room on a node, so a Budget's pools could take turns at the cost of all others.
    if (const auto first = search.request(pool, 0))
      line.emplace_back(claim.owed == 0 && hands[pool].is_budget_served, first->rank, claim.shortage->since, pool);
  }
  std::ranges::sort(line);
  for (const auto& [is_served, rank, since, pool] : line) {
    portions[pool].goal = pools[pool].claim().held;
    search.serve(pool);
    note_futile_nodes(pools[pool].state->grant.portion, now, portions[pool]);
  }
  for (Portion& portion : portions) std::ranges::sort(portion.yields, {}, &Yield::slot);
}

}  // namespace berth::plan
