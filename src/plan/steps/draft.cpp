#include "plan/steps/draft.hpp"

#include <algorithm>

#include "base/scramble.hpp"
#include "base/text.hpp"

namespace berth::plan {
namespace {

using model::Role;

/// With the longest suffix, a runner's name then comes through whole in the names of its step pods.
constexpr std::size_t max_name_prefix = 36;

std::string pod_name(std::string_view pool, Role role, std::uint64_t draw) {
  constexpr std::string_view letters = "bcdfghjklmnpqrstvwxz2456789";
  const std::string_view kind = role == Role::runner ? "runner" : (role == Role::runner_placeholder ? "slot" : "wslot");
  std::string name;
  name.reserve(pool.size() + kind.size() + 7);
  name.append(trim(pool.substr(0, std::min(pool.find('/'), max_name_prefix)), "-.")).append("-").append(kind) += '-';
  for (int position = 0; position < 5; ++position, draw /= letters.size()) name += letters[draw % letters.size()];
  return name;
}

/// Between 1.5 and 2 times the time-out, in whole seconds, so that placeholders made together are renewed apart.
Duration placeholder_lifetime(Duration pending_timeout, std::uint64_t draw) {
  using std::chrono::seconds;
  const seconds least = std::chrono::ceil<seconds>(pending_timeout * 3 / 2);
  const seconds most = std::max(least, std::chrono::floor<seconds>(pending_timeout * 2));
  return least + seconds(draw % static_cast<std::uint64_t>((most - least).count() + 1));
}

}  // namespace

const model::PodShape& side_of(const model::SlotShape& shape, Role role) {
  return is_runner_side(role) ? shape.runner : shape.workflow;
}

model::Resources Surroundings::free_room(const model::Node& node) const {
  model::Resources room = node.allocatable;
  (room -= holds->room_on(node.name)) -= occupancy->use(node.name);
  if (const auto use = foreign_use->find(node.name); use != foreign_use->end()) room -= use->second;
  return room;
}

bool Surroundings::is_overbooked(const Name& node, const model::Resources& of) const {
  const model::Node* found = holds->has_any(node) ? nodes->find(node) : nullptr;
  if (found == nullptr) return false;
  const model::Resources room = free_room(*found);
  return of.meets_debt_in(room) && of.meets_debt_in(room + holds->intruded_on(node));
}

Draft::Draft(const PoolState& pool, const Surroundings& surroundings, Time time)
    : state(pool),
      world(surroundings),
      now(time),
      spec(*pool.settings.spec),
      limits(limits_at(pool, surroundings.wall_time)),
      shape(pool.settings.shape_or_current(pool.settings.shape)),
      plan{.memory = pool.memory},
      quotas(surroundings.quotas),
      runner_launches(pool.runner_window.free()),
      placeholder_launches(pool.placeholder_window.free()) {
  const auto doubted_since = pool.memory.busy_surplus_since;
  if (pool.starts.count > 0 || (doubted_since && now >= *doubted_since + spec.lifecycle.linger_timeout))
    everyone_ = pool.pods_by_name();
}

bool Draft::reached(Time time) {
  if (time <= now) return true;
  if (time != Time::max()) plan.wake_at = std::min(plan.wake_at.value_or(time), time);
  return false;
}

bool Draft::has_lasted(std::optional<Time>& since, bool holds, Duration patience) {
  since = holds ? since.value_or(now) : std::optional<Time>();
  return since && reached(*since + patience);
}

bool Draft::can_write(const Tracked& tracked) {
  return !tracked.writing && !tracked.leaving && !tracked.pod.uid.empty() && !has_action(tracked) &&
         reached(tracked.retry_at);
}

void Draft::act(const Tracked& tracked, Action action) {
  acted_on_.insert(tracked.pod.key);
  plan.actions.push_back(std::move(action));
}

Removal Draft::remove(const Tracked& tracked, Why why) {
  acted_on_.insert(tracked.pod.key);
  return {tracked.ref(), why};
}

bool Draft::release(const Tracked& tracked, Why why) {
  if (!can_write(tracked)) return false;
  if (tracked.seeks_room() && why != Why::excess)
    plan.memory.unserved_waits.emplace(tracked.pod.role, tracked.waiting_since());
  plan.actions.emplace_back(Release{remove(tracked, why)});
  return true;
}

std::vector<Removal> Draft::intruders_of(HoldId hold) {
  std::vector<Removal> removals;
  for (const Holds::Intruder& intruder : world.holds->to_give_way(hold, acted_on_)) {
    acted_on_.insert(intruder.key);
    removals.push_back({{intruder.key, intruder.uid, intruder.pool}, Why::gave_way});
  }
  return removals;
}

NewPod Draft::new_pod(Role role, const Name& shape_id) {
  NewPod pod{.role = role, .shape = shape_id};
  std::uint64_t draw = 0;
  do {
    draw = scramble(world.name_seed + scramble(++plan.memory.names_used));
    pod.name = pod_name(state.key.name, role, draw);
  } while (state.pods.contains(pod.name) || !acted_on_.insert({state.key.space, pod.name}).second);
  if (is_placeholder(role)) pod.lifetime = placeholder_lifetime(spec.reserve.pending_timeout, draw >> 32U);
  return pod;
}

const model::SlotShape* Draft::known_shape(const Name& id) const {
  if (shape != nullptr && id == shape->id) return shape;
  const auto found = state.settings.shapes.find(id);
  return found == state.settings.shapes.end() ? nullptr : &found->second;
}

const model::SlotShape* Draft::shape_of(const Tracked& tracked) const {
  const model::SlotShape* own = known_shape(tracked.pod.shape);
  return own != nullptr ? own : shape;
}

bool Draft::is_open(const Name& node_name, const model::SlotShape* slot, Role role) const {
  const model::Node* found = node(node_name);
  return found != nullptr && slot != nullptr && model::is_open_to(*found, side_of(*slot, role));
}

const model::PlacementSpec& Draft::placement(Role role) const {
  return is_runner_side(role) ? spec.placement : spec.workflow_placement;
}

bool Draft::is_overflow(const Name& node_name, Role role) const {
  const model::Node* found = placement(role).overflows() ? node(node_name) : nullptr;
  return found != nullptr && placement(role).is_burst_node(*found);
}

bool Draft::can_take(const Name& node_name, const Tracked& pod) {
  const model::Node* found = node(node_name);
  return found != nullptr && found->ready && !is_overbooked(node_name, pod.pod.requests);
}

bool Draft::keeps_vacated_room(const Tracked& runner) {
  const auto vacancy = state.vacancies.find(runner.name());
  const model::SlotShape* slot = vacancy == state.vacancies.end() ? nullptr : shape_of(runner);
  return slot == nullptr || std::ranges::none_of(vacancy->second.parts, [&](const Vacancy::Part& part) {
           const model::Node* found = node(part.node);
           return found == nullptr || !found->ready || is_overbooked(part.node, side_of(*slot, part.role).requests);
         });
}

bool Draft::is_overbooked(const Name& node_name, const model::Resources& of) {
  return world.is_overbooked(node_name, of) && !reached(now + 250ms);
}

const Clearing* Draft::obstructed_by(const Tracked& tracked) const {
  for (const Clearing& clearing : world.clearings) {
    const auto uses = [&](const std::string& name) { return name == "pods" || tracked.pod.requests[name] > 0; };
    if (clearing.node == tracked.pod.node && clearing.pool != state.key && !clearing.spared.contains(tracked.pod.key) &&
        std::ranges::any_of(clearing.lacking, uses)) {
      return &clearing;
    }
  }
  return nullptr;
}

}  // namespace berth::plan
