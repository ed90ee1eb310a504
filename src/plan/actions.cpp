#include "plan/actions.hpp"

#include <array>

namespace berth::plan {

std::string_view to_text(Why why) {
  constexpr std::array<std::string_view, 13> words{"claimed", "renewed",  "excess",   "timeout",  "terminal",
                                                   "broken",  "outdated", "unusable", "gave_way", "reclaimed",
                                                   "moved",   "orphan",   "stuck"};
  return words.at(static_cast<std::size_t>(why));
}

model::Pod as_created(const NewPod& pod, const Name& space) {
  return {.key = {space, pod.name},
          .role = pod.role,
          .slot = pod.slot,
          .shape = pod.shape,
          .runner = pod.runner,
          .rooms = pod.rooms,
          .purpose = pod.purpose,
          .for_steps = pod.for_steps,
          .scout = pod.scout,
          .held = pod.held_to.has_value(),
          .burst_only = pod.burst_only != nullptr,
          .has_default_class = pod.has_default_class,
          .waited = pod.waited,
          .protection = pod.protection,
          .pinned_to = pod.node,
          .gated = pod.gated,
          .has_finalizer = pod.role == model::Role::runner,
          .lifetime = pod.lifetime};
}

bool is_shown(const Mark& mark, const model::Pod& pod) {
  return !is_placeholder(pod.role) && pod.protection == mark.protection && pod.job == mark.job &&
         pod.rooms == mark.rooms;
}

void show(const Mark& mark, model::Pod& pod) {
  pod.slot = mark.slot;
  pod.protection = mark.protection;
  pod.job = mark.job;
  pod.rooms = mark.rooms;
  pod.has_given_up_room |= mark.gives_up_room;
  if (!is_placeholder(pod.role)) return;
  pod.runner = mark.runner;
  pod.for_steps = mark.for_steps;
  pod.sentry = mark.sentry;
}

}  // namespace berth::plan
