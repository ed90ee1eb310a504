#include <algorithm>

#include "plan/slot/rules.hpp"
#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

/// The jobs and slots that have room, and of those the ones that the pool would like filled.
struct Backing {
  int all = 0;
  int wanted = 0;
};

Backing find_backing(Draft& draft) {
  const Stock& stock = draft.stock;
  const Target& target = draft.target;
  int ready = stock.secured;
  int yielding = 0;
  int holders = stock.holders;
  int spent = stock.emptying + stock.vacant;
  for (const SlotView& slot : draft.slots) {
    if (slot.has_room && awaits_successor(draft, slot)) {
      holders -= slot.is_holder() ? 1 : 0;
      ready -= slot.is_swapping_to_placeholders() && !slot.is_outgoing ? 1 : 0;
      spent -= slot.is<Spent>() ? 1 : 0;
    }
    const bool is_spare = slot.is<Secured>();
    if (is_spare && !slot.is_outgoing && is_mislabelled(slot)) --ready;
    if (is_spare && slot.is_yielding && slot.shape == draft.shape && !is_mislabelled(slot)) ++yielding;
  }
  const int slots = std::min(ready, target.keep);
  const int settling = settling_slots(draft);
  // Room that a job leaves counts only for one that is already waiting for it.
  const int left = std::max(0, spent - settling - target.withheld_spent);
  const int inherited = std::clamp(draft.crew.jobs_without_runner() - slots, 0, left);
  const int others = holders + inherited + settling;
  return {.all = others + ready + yielding + target.withheld_spent, .wanted = others - target.withheld + slots};
}

/// False if GitHub would refuse the runner of any job that came now.
bool can_register(Draft& draft) {
  const Registrations& registrations = *draft.world.registrations;
  if (draft.spec.workers || registrations.free_at(draft.now + registration_patience) > 0) return true;
  draft.plan.registrations_resume_at = registrations.next_free(draft.now);
  return draft.reached(*draft.plan.registrations_resume_at - registration_patience);
}

}  // namespace

bool awaits_successor(Draft& draft, const SlotView& slot) {
  return std::ranges::any_of(slot.parts, [&](const PartView& view) {
    const std::optional<Promise>& promise = view.part->promise;
    // The hooks delete a workflow pod before its runner ends, and no successor is due until then.
    if (!promise || (slot.is<Busy>() && promise->cause == Promise::Cause::job_ended)) return false;
    const Tracked* heir = view.part->heir();
    return (heir == nullptr || heir->pod.uid.empty()) && draft.reached(promise->stale_at);
  });
}

Offer make_offer(Draft& draft) {
  const Crew& crew = draft.crew;
  const Limits& limits = draft.limits;
  if (crew.offers_trial_runner) {
    const int runners = std::max(0, std::min(limits.allowed, draft.stock.holders) - crew.strays);
    return {.total = runners, .backed = runners};
  }
  if (draft.plan.failing || draft.plan.registration_stalled) return {};

  const Backing backing = find_backing(draft);
  int room = backing.wanted;
  int total = room + (draft.target.withheld > 0 ? 0 : limits.floor);
  if (const auto& portion = draft.state.grant.portion) {
    room = std::min(room, portion->offer_limit.value_or(room));
    // A taken job has the first claim on room, so a floor would otherwise win the pool all of it.
    if (portion->is_contested || portion->offer_limit)
      total = std::min(total, std::max({room, portion->due, draft.target.has_queue ? 0 : 1}));
    total = std::min(total, room + limits.floor);
  }
  total = can_register(draft) ? std::min(draft.allowed(), total) : 0;
  const auto without_strays = [&](int jobs) { return std::max(0, jobs - crew.strays); };
  return {.total = without_strays(total),
          .backed = without_strays(std::min(total, room)),
          .tolerable = without_strays(std::min(limits.ceiling, backing.all + limits.floor))};
}

}  // namespace berth::plan
