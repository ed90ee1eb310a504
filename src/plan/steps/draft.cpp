#include "plan/steps/draft.hpp"

#include <algorithm>

#include "base/scramble.hpp"
#include "base/text.hpp"
#include "plan/sharing/turf.hpp"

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

Mark mark_of(const Tracked& tracked) {
  return {.pod = tracked.ref(),
          .slot = tracked.slot->id,
          .protection = tracked.pod.protection,
          .job = tracked.pod.job,
          .rooms = tracked.pod.rooms,
          .runner = tracked.is_placeholder() ? tracked.pod.runner : Name(),
          .for_steps = tracked.is_placeholder() && tracked.part == Slot::for_steps,
          .sentry = tracked.pod.sentry};
}

Retire retirement(const Tracked& runner, Fate fate) {
  fate.node = runner.place();
  return {.runner = runner.ref(),
          .fate = std::move(fate),
          .job = runner.work.job,
          .launched_at = runner.at.created,
          .node = runner.pod.node,
          .loss_reported = runner.work.loss_reported};
}

Draft::Draft(const PoolState& pool, const Surroundings& surroundings, Time time)
    : state(pool),
      world(surroundings),
      ledger(*surroundings.ledger),
      now(time),
      spec(*pool.settings.spec),
      limits(limits_at(pool, surroundings.wall_time)),
      shape(pool.settings.shape_or_current(pool.settings.shape)),
      plan{.memory = pool.memory},
      quotas(surroundings.quotas),
      runner_launches(pool.runner_window.free()),
      placeholder_launches(pool.placeholder_window.free()),
      registrations(surroundings.registrations->worth_trying(time)) {
  const auto doubted_since = pool.memory.busy_surplus_since;
  if (pool.starts.count > 0 || (doubted_since && now >= *doubted_since + spec.lifecycle.linger_timeout))
    everyone_ = pool.slots_by_id();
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
  return tracked.writes.stage == Writes::Stage::none && !tracked.pod.uid.empty() && !has_action(tracked) &&
         reached(tracked.writes.retry_at);
}

void Draft::act(const Tracked& tracked, Action action) {
  acted_on_.insert(&tracked);
  plan.actions.push_back(std::move(action));
}

Removal Draft::remove(const Tracked& tracked, Why why) {
  acted_on_.insert(&tracked);
  return {tracked.ref(), why};
}

bool Draft::release(const Tracked& tracked, Why why) {
  if (!can_write(tracked)) return false;
  if (tracked.seeks_room() && why != Why::excess)
    plan.memory.unserved_waits.emplace(tracked.pod.role, tracked.waiting_since());
  Removal removal = remove(tracked, why);
  const bool is_awaited =
      why == Why::stuck || (tracked.is_placeholder() && tracked.is_successor() && !tracked.pod.gated);
  removal.is_for_want_of_a_node = is_awaited && tracked.pod.node.empty();
  plan.actions.emplace_back(Release{std::move(removal)});
  return true;
}

NewPod Draft::new_placeholder(const Name& slot, std::size_t part, const Name& shape_id) {
  NewPod pod = new_pod(role_for(part), slot, part, shape_id);
  pod.has_default_class = seeks_with_default_class(pod.role);
  return pod;
}

NewPod Draft::new_pod(Role role, const Name& slot, std::size_t part, const Name& shape_id) {
  NewPod pod{.role = role, .shape = shape_id, .for_steps = part == Slot::for_steps};
  std::uint64_t draw = 0;
  do {
    draw = scramble(world.name_seed + scramble(++plan.memory.names_used));
    pod.name = pod_name(state.key.name, role, draw);
  } while (state.pods.contains(pod.name) || state.slots.contains(pod.name) || !new_names_.insert(pod.name).second);
  pod.slot = slot.empty() ? pod.name : slot;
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

bool Draft::is_protected(Role role) const {
  const model::ReserveSpec& reserve = spec.reserve;
  return (is_runner_side(role) ? reserve.priority_class : reserve.workflow_priority_class) ==
         model::protected_placeholder_class;
}

const model::PlacementSpec& Draft::placement(Role role) const {
  return is_runner_side(role) ? spec.placement : spec.workflow_placement;
}

bool Draft::could_reserve_on(const model::Node& host) const {
  return !shuns(host.name) && (home.empty() || host.name == home) && suits_whole_job(host, *shape);
}

bool Draft::is_overflow(const Name& node_name, Role role) const {
  const model::Node* found = placement(role).overflows() ? node(node_name) : nullptr;
  return found != nullptr && placement(role).is_burst_node(*found);
}

}  // namespace berth::plan
