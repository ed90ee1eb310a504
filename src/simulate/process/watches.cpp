#include "simulate/process/watches.hpp"

#include <algorithm>

namespace berth::simulate {

Watches::~Watches() {
  world_->cluster.unwatch(this);
  if (world_->quota) world_->quota->on_change = nullptr;
}

void Watches::start() {
  list();
  world_->cluster.watch(this);
  if (!world_->quota) return;
  world_->quota->on_change = [this] {
    if (!silent_since_) deliver(last_quota_event_, [this, seen = world_->quota->api()] { fleet_->observe(seen); });
  };
}

void Watches::at(Time time, Agenda::Step step) {
  world_->agenda.at(time, [life = std::weak_ptr(life_), step = std::move(step)] mutable {
    if (!life.expired()) step();
  });
}

void Watches::list() {
  for (const auto& [name, node] : world_->cluster.nodes()) fleet_->observe(node.api, world_->now());
  for (const Pod* pod : world_->cluster.pods()) fleet_->observe(pod->api, true, world_->now());
  if (world_->quota) fleet_->observe(world_->quota->api());
}

void Watches::deliver(Time& last_due, Agenda::Step step) {
  last_due = std::max(last_due, world_->now() + world_->dice.up_to(world_->mishaps.watch_lag));
  at(last_due, [this, step = std::move(step)] mutable {
    step();
    on_event_();
  });
}

void Watches::pod_changed(const Pod& pod, Change change) {
  if (change == Change::stopped || change == Change::vacated) return;
  const bool is_prompt = world_->mishaps.watch_lag == 0s && last_pod_event_ < world_->now();
  if (silent_since_) {
    missed_pods_[pod.api.key] = pod.id;
  } else if (is_prompt) {
    change == Change::removed ? fleet_->forget_pod(pod.api.key, world_->now())
                              : fleet_->observe(pod.api, false, world_->now());
    on_event_();
  } else if (change == Change::removed) {
    deliver(last_pod_event_, [this, key = pod.api.key] { fleet_->forget_pod(key, world_->now()); });
  } else {
    deliver(last_pod_event_, [this, seen = pod.api] { fleet_->observe(seen, false, world_->now()); });
  }
}

void Watches::node_changed(const Node& node, Change change) {
  if (silent_since_) {
    missed_nodes_.insert(node.api.name);
  } else if (change == Change::removed) {
    deliver(last_node_event_, [this, name = node.api.name] { fleet_->forget_node(name, world_->now()); });
  } else {
    deliver(last_node_event_, [this, seen = node.api] { fleet_->observe(seen, world_->now()); });
  }
}

void Watches::fall_silent(Duration duration) {
  const Time end = world_->now() + duration;
  if (duration < stale_after) {
    for (Time* last : {&last_pod_event_, &last_node_event_, &last_quota_event_}) *last = std::max(*last, end);
  } else if (!silent_since_) {
    silent_since_ = world_->now();
    at(world_->now() + stale_after, on_health_);
    at(std::max({end, last_pod_event_, last_node_event_, last_quota_event_}), [this] { list_again(); });
  }
}

void Watches::list_again() {
  silent_since_.reset();
  list();
  for (const auto& [key, id] : std::exchange(missed_pods_, {})) {
    if (world_->cluster.pod(id) == nullptr) fleet_->forget_pod(key, world_->now());
  }
  fleet_->pods_listed({}, world_->now(), world_->now());
  for (const Name& name : std::exchange(missed_nodes_, {})) {
    if (world_->cluster.node(name) == nullptr) fleet_->forget_node(name, world_->now());
  }
  on_health_();
}

}  // namespace berth::simulate
