#include "control/setup/volume_limits.hpp"

#include <algorithm>

namespace berth::control {

void VolumeLimits::follow(const std::set<std::string>& drivers) {
  if (std::ranges::includes(drivers_, drivers)) return;
  drivers_.insert_range(drivers);
  watch_.emplace(client_, kube::WatchOptions{.resource = kube::csi_nodes,
                                             .stale_after = 15min,
                                             .may_be_forbidden = true,
                                             .on_object = [this](JsonView object, bool) { observe(object); },
                                             .on_removal = [this](const model::Key& key) { on_limit_(key.name, {}); }});
}

void VolumeLimits::observe(JsonView csi_node) const {
  std::optional<int> limit;
  for (const JsonView driver : csi_node["spec"]["drivers"].array()) {
    const auto count = driver["allocatable"]["count"].optional_integer();
    if (count && drivers_.contains(driver["name"].string()))
      limit = static_cast<int>(std::clamp<std::int64_t>(*count, 0, limit.value_or(100'000)));
  }
  on_limit_(csi_node["metadata"]["name"].string(), limit);
}

}  // namespace berth::control
