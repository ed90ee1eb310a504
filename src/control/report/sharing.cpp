#include "control/report/sharing.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace berth::control {
namespace {

constexpr std::size_t most_named = 5;

std::string pool_name(const model::Key& book) {
  return formatted("{}/{}", book.space, book.name.text().substr(0, book.name.text().find('/')));
}

std::string listed(std::string_view noun, const std::set<std::string>& names) {
  std::vector<std::string> first = names | std::views::take(most_named) | std::ranges::to<std::vector>();
  return formatted("{}{} {}{}", noun, names.size() == 1 ? "" : "s", join(first, ", "),
                   names.size() > first.size() ? formatted(" and {} more", names.size() - first.size()) : "");
}

std::string listed(const std::vector<model::Key>& pools) {
  return listed("pool", pools | std::views::transform(pool_name) | std::ranges::to<std::set>());
}

/// A pool may have no placeholder to lack room: it has no spare, or makes none under a full quota.
bool is_held_by_nodes(const plan::PoolState& state) {
  const plan::Claim& claim = state.memory.claim;
  const auto& portion = state.grant.portion;
  const bool is_blind = claim.sight && claim.sight->kind != plan::Sight::Kind::open;
  const bool is_full = (is_blind || claim.want > claim.held) && claim.held == claim.committed;
  return portion && (claim.shortage || ((portion->is_contested || portion->offer_limit) && is_full));
}

class Story {
 public:
  Story(const plan::PoolState& state, const plan::Plan& plan, const Standing& standing, Time wall_time)
      : state_(state), claim_(state.memory.claim), plan_(plan), standing_(standing), wall_time_(wall_time) {}

  [[nodiscard]] std::optional<Problem> wait() const {
    if (plan_.registrations_resume_at) {
      return Problem{"RegistrationLimit", formatted("{}, and has none to spare before {}", registration_limit(),
                                                    moment(*plan_.registrations_resume_at))};
    }
    const auto& portion = state_.grant.portion;
    auto by_nodes = is_held_by_nodes(state_) ? wait_for_nodes(*portion) : std::nullopt;
    // A higher cap would not help a pool that cannot fill this one.
    const bool is_below_cap = claim_.shortage && state_.grant.cap && claim_.held < state_.grant.cap->slots;
    if (is_below_cap) return by_nodes;
    const std::optional<Problem> by_cap = wait_for_cap();
    if (by_cap && claim_.has_lately_waited_in_vain(standing_.now)) {
      return Problem{"NoNodeFound",
                     formatted("the pool's last placeholder found no node, and now {}", by_cap->message)};
    }
    return by_cap ? by_cap : by_nodes;
  }

 private:
  /// To the next five seconds, so that the two clocks' drift does not change the status.
  [[nodiscard]] std::string moment(Time time) const {
    using Fives = std::chrono::duration<std::int64_t, std::ratio<5>>;
    return format_time(std::chrono::ceil<Fives>(wall_time_ + (time - standing_.now)));
  }

  [[nodiscard]] std::string registration_limit() const {
    const auto [runners, window] = standing_.registration_limit;
    if (runners == 0) return "GitHub limits registrations of runners";
    return formatted("GitHub allows {} in {} for {}", counted(runners, "registration"),
                     format_duration(std::chrono::ceil<std::chrono::seconds>(window)),
                     state_.settings.spec->github.scope.url());
  }

  [[nodiscard]] std::optional<Problem> wait_for_cap() const {
    const auto& cap = state_.grant.cap;
    if (!cap || cap->slots >= claim_.wish) return std::nullopt;
    // A pool that has a slot on offer, or is about to, turns no work away. One that a job has left may be neither.
    const bool has_opening =
        plan_.offer.total > claim_.want || plan_.counts.wanted > 0 || plan_.counts.starting_runners > 0;
    if (cap->slots > claim_.want && has_opening) return std::nullopt;
    const std::string part = formatted("the pool {}{}", counted(cap->slots, "slot"),
                                       cap->waits_for.empty() ? "" : ", beside " + listed(cap->waits_for));
    switch (cap->kind) {
      case plan::Cap::Kind::budget:
        return Problem{"AtBudget", formatted("the max of Budget {} leaves {}", cap->name, part)};
      case plan::Cap::Kind::quota:
        return Problem{"SharingQuota", formatted("ResourceQuota {} leaves {}", cap->name, part)};
      case plan::Cap::Kind::registrations:
        return Problem{"RegistrationLimit", formatted("{}, which leaves {}", registration_limit(), part)};
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Problem> wait_for_clearings(const plan::Portion& portion) const {
    std::set<std::string> nodes;
    int jobs = 0;
    for (const plan::Clearing& clearing : portion.clearings) {
      if (!clearing.clear_since) nodes.insert(clearing.node);
      jobs += clearing.jobs;
    }
    if (nodes.empty() || portion.waits_for.empty()) return std::nullopt;
    if (jobs > 0) {
      return Problem{"ClearingNode", formatted("room on {} is being cleared for the pool: {} of {} must end first",
                                               listed("node", nodes), counted(jobs, "job"), listed(portion.waits_for))};
    }
    return Problem{"AwaitingIdleRoom",
                   formatted("idle room of {} on {} moves to the pool once no poll at GitHub offers it{}",
                             listed(portion.waits_for), listed("node", nodes),
                             portion.idle_until ? ", at about " + moment(*portion.idle_until) : "")};
  }

  [[nodiscard]] std::optional<Problem> wait_for_nodes(const plan::Portion& portion) const {
    if (!portion.clearings.empty()) return wait_for_clearings(portion);
    if (!portion.yields.empty()) {
      const auto takers = portion.yields | std::views::transform(&plan::Yield::to) | std::ranges::to<std::vector>();
      return Problem{"Yielding", formatted("{} of the pool will go to {}, whose turn it is",
                                           counted(std::ssize(portion.yields), "slot"), listed(takers))};
    }
    if (portion.waits_for.empty() || state_.settings.spec->reserve.reclaim_after == 0s) return std::nullopt;
    const auto has_workers = [](const model::Key& book) { return book.name.text().contains('/'); };
    if (claim_.held == 0 && std::ranges::all_of(portion.waits_for, has_workers))
      return Problem{"HeldByWorkers",
                     formatted("workers of {} have the room, and do not end", listed(portion.waits_for))};
    const bool is_blind = claim_.sight && claim_.sight->kind != plan::Sight::Kind::open && !claim_.has_queue;
    if (is_blind && portion.look && portion.look->due > standing_.now && !state_.has_source()) {
      return Problem{"AwaitingLook",
                     formatted("jobs of {} have the room, so the pool cannot see its queue; it is owed a look at {}",
                               listed(portion.waits_for), moment(portion.look->due))};
    }
    if ((claim_.want <= portion.due && !is_blind) || claim_.held < portion.due) return std::nullopt;
    const std::string turn = claim_.starved_since > standing_.now - plan::longest_starvation
                                 ? "; it is owed a turn at " + moment(*claim_.starved_since + plan::longest_starvation)
                                 : "";
    const std::string share = portion.due == 0
                                  ? "the pool's share is under one slot, so it takes turns with"
                                  : formatted("the pool has its share, {}, beside", counted(portion.due, "slot"));
    return Problem{"AtFairShare", formatted("{} {}{}", share, listed(portion.waits_for), turn)};
  }

  const plan::PoolState& state_;
  const plan::Claim& claim_;
  const plan::Plan& plan_;
  const Standing& standing_;
  Time wall_time_;
};

}  // namespace

Standing standing_of(plan::Fleet& fleet, const model::Key& pool, Time now) {
  plan::Allocator& allocator = fleet.allocator();
  Standing standing{.fair = allocator.fair_share(pool, now), .now = now};
  for (const model::Budget* budget : allocator.budgets_of(pool)) standing.budgets.push_back(budget->name);
  if (const plan::Registrations* scope = allocator.find_registrations(pool))
    standing.registration_limit = scope->limit(now);
  return standing;
}

int borrowed_slots(const plan::PoolState& state, const Standing& standing) {
  return standing.fair ? std::max(0, state.memory.claim.held - *standing.fair) : 0;
}

std::vector<std::string> awaited_pools(const plan::PoolState& state) {
  std::set<std::string> names;
  const auto& [cap, portion] = state.grant;
  if (cap) names.insert_range(cap->waits_for | std::views::transform(pool_name));
  if (is_held_by_nodes(state)) names.insert_range(portion->waits_for | std::views::transform(pool_name));
  return names | std::views::take(most_named) | std::ranges::to<std::vector>();
}

Json share_field(const plan::PoolState& state, const Standing& standing) {
  return {{"fair", standing.fair ? Json(*standing.fair) : Json()},
          {"used", state.memory.claim.held},
          {"borrowed", borrowed_slots(state, standing)},
          {"waitsFor", to_json(awaited_pools(state))},
          {"budgets", to_json(standing.budgets)}};
}

Condition room_granted(const plan::PoolState& state, const plan::Plan& plan, const Standing& standing, Time wall_time) {
  if (const auto wait = Story(state, plan, standing, wall_time).wait()) return fails("RoomGranted", *wait);
  return holds("RoomGranted", "Granted", "no other pool and no shared limit holds the pool back");
}

}  // namespace berth::control
