#include "simulate/cluster.hpp"

#include <algorithm>

namespace berth::simulate {
namespace {

using Change = Watcher::Change;
using model::Phase;

constexpr int killed = 137;

std::vector<PodId> ids_on(const Node& node) {
  std::vector<PodId> ids;
  ids.reserve(node.pods.size());
  for (const Pod* pod : node.pods) ids.push_back(pod->id);
  return ids;
}

}  // namespace

void Cluster::tell(const Pod& pod, Change change) {
  for (Watcher* watcher : watchers_) watcher->pod_changed(pod, change);
}

void Cluster::tell(const Node& node, Change change) {
  for (Watcher* watcher : watchers_) watcher->node_changed(node, change);
}

Mold* Cluster::mold(const model::PodShape& shape, const model::PlacementSpec& placement) {
  return scheduler_.mold(shape, placement);
}

Node* Cluster::node(const Name& name) {
  const auto found = nodes_by_name_.find(name);
  return found == nodes_by_name_.end() ? nullptr : found->second;
}

Node& Cluster::add_node(model::Node node, std::size_t supply) {
  Node& added = nodes_[node.name];
  nodes_by_name_[node.name] = &added;
  added = {.api = std::move(node), .supply = supply};
  scheduler_.review(added);
  tell(added, Change::created);
  return added;
}

void Cluster::cordon(Node& node, bool cordoned) {
  node.api.cordoned = cordoned;
  scheduler_.review(node);
  tell(node, Change::updated);
}

void Cluster::relabel(Node& node, const std::string& key, std::string value) {
  node.api.labels.insert_or_assign(key, std::move(value));
  scheduler_.review(node);
  tell(node, Change::updated);
}

void Cluster::lose(Node& node) {
  node.api.ready = false;
  scheduler_.review(node);
  tell(node, Change::updated);
  for (const Pod* pod : node.pods) tell(*pod, Change::stopped);
}

void Cluster::restore(Node& node) {
  node.api.ready = true;
  for (const PodId id : ids_on(node)) end(*pod(id), killed, "container runner: ContainerStatusUnknown");
  scheduler_.review(node);
  tell(node, Change::updated);
}

void Cluster::remove(Node& node) {
  lose(node);
  for (const PodId id : ids_on(node)) {
    Pod& orphan = *pod(id);
    orphan.api.phase = Phase::failed;
    orphan.api.trouble = model::Trouble("DeletionByPodGC: its node is gone");
    remove(orphan, Actor::other, true);
  }
  scheduler_.forget(node);
  tell(node, Change::removed);
  nodes_by_name_.erase(node.api.name);
  nodes_.erase(nodes_.find(node.api.name.text()));
}

std::vector<const Pod*> Cluster::pods() const {
  std::vector<const Pod*> all;
  all.reserve(pods_.size());
  for (const auto& [id, each] : pods_) all.push_back(&each);
  std::ranges::sort(all, {}, &Pod::id);
  return all;
}

Pod* Cluster::pod(PodId id) {
  const auto found = pods_.find(id);
  return found == pods_.end() ? nullptr : &found->second;
}

Pod& Cluster::create(Pod pod) {
  Pod& made = pods_[++last_pod_] = std::move(pod);
  made.id = last_pod_;
  made.api.uid = std::to_string(made.id);
  made.api.created = setting_->now();
  made.api.requests = made.mold->shape.requests;
  made.api.limits = made.mold->shape.limits;
  if (!made.api.node.empty()) {
    bind(made, *node(made.api.node));
    return made;
  }
  tell(made, Change::created);
  if (!made.api.gated) scheduler_.enqueue(made);
  return made;
}

void Cluster::relabel(Pod& pod) {
  update(pod);
  if (pod.node != nullptr) scheduler_.wake(*pod.node);
}

void Cluster::ungate(Pod& pod, const Name& pin) {
  pod.api.gated = false;
  pod.api.pinned_to = pin;
  update(pod);
  if (!pod.api.terminating) scheduler_.enqueue(pod);
}

void Cluster::bind(Pod& pod, Node& node) {
  pod.api.node = node.api.name;
  pod.api.unschedulable = {};
  pod.bound_at = setting_->now();
  scheduler_.charge(pod, node);
  tell(pod, Change::bound);
  setting_->agenda.after(setting_->timings.pod_start, [this, id = pod.id] {
    Pod* due = this->pod(id);
    if (due == nullptr) return;
    due->admitted = true;
    start(*due);
  });
}

void Cluster::give_secret(Pod& pod, std::uint64_t registration) {
  pod.secret = registration;
  start(pod);
}

void Cluster::start(Pod& pod) {
  const bool is_runner = pod.api.role == model::Role::runner;
  const bool can_run = pod.admitted && pod.node != nullptr && pod.node->api.ready && (!is_runner || pod.secret != 0);
  if (!can_run || pod.api.phase != Phase::pending || pod.api.terminating) return;
  pod.api.phase = Phase::running;
  pod.api.started = pod.bound_at;
  pod.api.container_started = is_runner;
  tell(pod, Change::started);
  if (pod.api.lifetime == 0s) return;
  setting_->agenda.at(pod.bound_at + pod.api.lifetime, [this, id = pod.id] {
    if (Pod* old = this->pod(id)) end(*old, killed, "DeadlineExceeded");
  });
}

void Cluster::end(Pod& pod, int exit_code, std::string trouble) {
  if (pod.node == nullptr || !pod.node->api.ready) return;
  if (pod.api.container_started) pod.api.exit_code = exit_code;
  pod.api.phase = exit_code == 0 ? Phase::succeeded : Phase::failed;
  if (!pod.api.trouble) pod.api.trouble = model::Trouble(std::move(trouble));
  tell(pod, Change::stopped);
  vacate(pod);
  erase_if_done(pod);
}

void Cluster::vacate(Pod& pod) {
  tell(pod, Change::vacated);
  scheduler_.refund(pod);
}

void Cluster::remove(Pod& pod, Actor actor, bool force) {
  if (pod.deleted_by == Actor::nobody) pod.deleted_by = actor;
  pod.api.terminating = true;
  if (pod.node == nullptr) {
    scheduler_.dequeue(pod);
  } else if (force) {
    tell(pod, Change::stopped);
    vacate(pod);
  } else {
    setting_->agenda.after(setting_->dice.up_to(setting_->mishaps.scheduling_time), [this, id = pod.id] {
      if (Pod* leaving = this->pod(id)) end(*leaving, 0);
    });
  }
  erase_if_done(pod);
}

void Cluster::drop_finalizer(Pod& pod) {
  pod.api.has_finalizer = false;
  erase_if_done(pod);
}

void Cluster::erase_if_done(Pod& pod) {
  if (!pod.api.terminating || pod.api.has_finalizer || pod.node != nullptr) {
    update(pod);
    return;
  }
  tell(pod, Change::removed);
  pods_.erase(PodId(pod.id));
}

}  // namespace berth::simulate
