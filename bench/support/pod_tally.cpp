#include "bench/support/pod_tally.hpp"

namespace berth::bench {

PodTally::PodTally(Sandbox& sandbox, std::string label_selector, std::function<void(const std::string&)> on_running)
    : on_running_(std::move(on_running)),
      // Long streams, since the end of one delays the next event.
      watch_(&sandbox.cluster(), {.resource = kube::pods,
                                  .space = std::string(pool_namespace),
                                  .label_selector = std::move(label_selector),
                                  .stale_after = 1h,
                                  .on_object = [this](JsonView pod, bool) { observe(pod); },
                                  .on_removal = [this](const model::Key& key) { pods_.erase(key.name); }}) {
  await("the list of pods", [this] { return watch_.consistent(); });
}

void PodTally::observe(JsonView pod) {
  const std::string name = pod["metadata"]["name"].string();
  Seen& seen = pods_[name];
  if (pod["spec"]["nodeName"] && !std::exchange(seen.bound, true)) bindings_.push_back(seconds());
  if (pod["status"]["phase"].view() == "Running" && !std::exchange(seen.running, true) && on_running_)
    on_running_(name);
}

}  // namespace berth::bench
