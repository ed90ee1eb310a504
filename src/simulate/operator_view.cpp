// The model operator's watches. Pods and nodes come in streams of their own, each in order and each late.

#include <algorithm>

#include "simulate/operator.hpp"

namespace berth::simulate {

void Operator::list() {
  for (const auto& [name, node] : world_->cluster.nodes()) fleet_.observe(node.api, world_->now());
  for (const Pod* pod : world_->cluster.pods()) fleet_.observe(pod->api, true, world_->now());
}

void Operator::deliver(Time& last_due, Agenda::Step step) {
  last_due = std::max(last_due, world_->now() + world_->dice.up_to(world_->mishaps.watch_lag));
  after(last_due - world_->now(), [this, step = std::move(step)] mutable {
    step();
    wake_changed();
  });
}

void Operator::pod_changed(const Pod& pod, Change change) {
  if (change == Change::stopped || change == Change::vacated) return;
  const bool is_prompt = world_->mishaps.watch_lag == 0s && last_pod_event_ < world_->now();
  if (silent_since_) {
    missed_pods_[pod.api.key] = pod.id;
  } else if (is_prompt) {
    change == Change::removed ? fleet_.forget_pod(pod.api.key, world_->now())
                              : fleet_.observe(pod.api, false, world_->now());
    wake_changed();
  } else if (change == Change::removed) {
    deliver(last_pod_event_, [this, key = pod.api.key] { fleet_.forget_pod(key, world_->now()); });
  } else {
    deliver(last_pod_event_, [this, seen = pod.api] { fleet_.observe(seen, false, world_->now()); });
  }
}

void Operator::node_changed(const Node& node, Change change) {
  if (silent_since_) {
    missed_nodes_.insert(node.api.name);
  } else if (change == Change::removed) {
    deliver(last_node_event_, [this, name = node.api.name] { fleet_.forget_node(name, world_->now()); });
  } else {
    deliver(last_node_event_, [this, seen = node.api] { fleet_.observe(seen, world_->now()); });
  }
}

void Operator::silence_watches(Duration duration) {
  if (silent_since_) return;
  silent_since_ = world_->now();
  const auto wake_all = [this] {
    for (std::size_t pool = 0; pool < pools_.size(); ++pool) wake(pool);
  };
  after(stale_after, wake_all);
  after(std::max({world_->now() + duration, last_pod_event_, last_node_event_}) - world_->now(), [this, wake_all] {
    silent_since_.reset();
    list();
    for (const auto& [key, id] : std::exchange(missed_pods_, {})) {
      if (world_->cluster.pod(id) == nullptr) fleet_.forget_pod(key, world_->now());
    }
    fleet_.pods_listed({}, world_->now(), world_->now());
    for (const Name& name : std::exchange(missed_nodes_, {})) {
      if (world_->cluster.node(name) == nullptr) fleet_.forget_node(name, world_->now());
    }
    wake_all();
  });
}

}  // namespace berth::simulate
