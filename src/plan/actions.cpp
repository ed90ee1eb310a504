#include "plan/actions.hpp"

#include <array>

namespace berth::plan {

std::string_view to_text(Why why) {
  constexpr std::array<std::string_view, 12> words{"claimed",  "renewed",   "excess",   "timeout",
                                                   "terminal", "broken",    "outdated", "unusable",
                                                   "gave_way", "reclaimed", "moved",    "orphan"};
  return words.at(static_cast<std::size_t>(why));
}

std::string_view to_text(Reason reason) {
  constexpr std::array<std::string_view, 19> words{"Finished",
                                                   "Cancelled",
                                                   "Surplus",
                                                   "Outdated",
                                                   "Drained",
                                                   "Reclaimed",
                                                   "Moved",
                                                   "RoomLost",
                                                   "SchedulerStalled",
                                                   "RunnerLost",
                                                   "RunnerLingered",
                                                   "RunnerFailed",
                                                   "RunnerOutdated",
                                                   "RunnerNeverRegistered",
                                                   "RunnerNameTaken",
                                                   "RunnerRefused",
                                                   "PlaceholderRefused",
                                                   "PlaceholderRejected",
                                                   "QuotaExceeded"};
  return words.at(static_cast<std::size_t>(reason));
}

void show(const Mark& mark, model::Pod& pod) {
  pod.slot = mark.slot;
  pod.protection = mark.protection;
  pod.job = mark.job;
  pod.rooms = mark.rooms;
  if (!is_placeholder(pod.role)) return;
  pod.runner = mark.runner;
  pod.for_steps = mark.for_steps;
}

}  // namespace berth::plan
