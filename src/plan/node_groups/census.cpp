#include "plan/node_groups/census.hpp"

namespace berth::plan {

using Stay = model::Tenant::Stay;

Census::Sites::iterator Census::site_named(const Name& name) {
  if (const auto known = by_name_.find(name); known != by_name_.end()) return known->second;
  const auto site = sites_.try_emplace(name).first;
  by_name_.emplace(name, site);
  return site;
}

void Census::rank(Site& site) {
  auto entry = site.rank ? by_free_cpu_.extract(*std::exchange(site.rank, std::nullopt)) : Site::Ranking::node_type();
  if (!site.host) return;
  const model::Milli free = site.node().allocatable.cpu() - site.used.cpu();
  if (entry) entry.key() = free;
  site.rank = entry ? by_free_cpu_.insert(std::move(entry)) : by_free_cpu_.emplace(free, &site);
}

std::vector<const Site*> Census::with_free_cpu(model::Milli least) const {
  std::vector<const Site*> found;
  for (auto entry = by_free_cpu_.lower_bound(least); entry != by_free_cpu_.end(); ++entry)
    found.push_back(entry->second);
  return found;
}

void Census::observe(model::Host host, Time now) {
  Site& site = site_named(host.node.name)->second;
  if (site.host == host) return;
  changed_ = true;
  const bool is_new = !site.host || site.host->uid != host.uid;
  if (is_new) {
    site.first_seen = now;
    site.ever_held = site.holders > 0;
  }
  if (is_new || site.host->removing_for != host.removing_for) site.marked_at = now;
  // A node cannot be called idle for the time in which it could take no pod.
  const bool opened =
      !is_new && ((host.node.ready && !site.node().ready) || (!host.node.cordoned && site.node().cordoned) ||
                  (host.removing_for.empty() && site.marked()));
  if (is_new || opened) site.empty_since = now;

  if (site.host) names_by_provider_id_.erase(site.host->provider_id);
  if (!host.provider_id.empty()) names_by_provider_id_[host.provider_id] = host.node.name;
  site.host = std::move(host);
  rank(site);
  site.marked() ? void(marked_.insert(site.node().name)) : void(marked_.erase(site.node().name));
}

void Census::forget_node(const std::string& name) {
  const auto site = sites_.find(name);
  if (site == sites_.end() || !site->second.host) return;
  changed_ = true;
  names_by_provider_id_.erase(site->second.host->provider_id);
  marked_.erase(name);
  site->second.host.reset();
  rank(site->second);
  drop_if_unused(site);
}

void Census::observe(model::Tenant tenant, Time now) {
  if (tenant.node.empty()) {
    forget_pod(tenant.key, now);
    if (!tenant.need) return;
    const auto queue = queues_.try_emplace(std::move(tenant.need->shape)).first;
    queue->second[tenant.key] = std::move(tenant.need->waiter);
    queued_[tenant.key] = queue;
    changed_ = true;
    return;
  }
  dequeue(tenant.key);
  Lodging lodging{site_named(tenant.node), with_pod_slot(std::move(tenant.requests)), tenant.stay};
  const auto [entry, is_new] = lodgings_.try_emplace(tenant.key);
  Lodging& known = entry->second;
  if (!is_new && known.site == lodging.site && known.size == lodging.size && known.stay == lodging.stay) return;
  // In before out, or the node would seem to have been empty.
  lodge(lodging);
  if (!is_new) dislodge(known, now);
  known = std::move(lodging);
}

void Census::forget_pod(const model::Key& key, Time now) {
  dequeue(key);
  if (const auto entry = lodgings_.extract(key)) dislodge(entry.mapped(), now);
}

void Census::lodge(const Lodging& lodging) {
  Site& site = lodging.site->second;
  ++site.pods;
  site.used += lodging.size;
  rank(site);
  changed_ |= !queues_.empty();
  if (lodging.stay == Stay::comes_with_node) site.used_by_daemons += lodging.size;
  if (lodging.stay != Stay::holds_node || ++site.holders > 1) return;
  site.ever_held = true;
  changed_ = true;
}

void Census::dislodge(const Lodging& lodging, Time now) {
  Site& site = lodging.site->second;
  --site.pods;
  site.used -= lodging.size;
  rank(site);
  changed_ |= !queues_.empty();
  if (lodging.stay == Stay::comes_with_node) site.used_by_daemons -= lodging.size;
  if (lodging.stay == Stay::holds_node && --site.holders == 0) {
    site.empty_since = now;
    changed_ = true;
  }
  drop_if_unused(lodging.site);
}

void Census::dequeue(const model::Key& key) {
  const auto entry = queued_.find(key);
  if (entry == queued_.end()) return;
  changed_ = true;
  const Queues::iterator queue = entry->second;
  queued_.erase(entry);
  queue->second.erase(key);
  if (queue->second.empty()) queues_.erase(queue);
}

void Census::drop_if_unused(Sites::iterator site) {
  if (site->second.host || site->second.pods > 0) return;
  by_name_.erase(site->first);
  sites_.erase(site);
}

void Census::observe_daemon(const model::Key& key, model::PodShape shape) {
  model::PodShape& known = daemons_[key];
  changed_ |= known != shape;
  known = std::move(shape);
}

void Census::forget_daemon(const model::Key& key) {
  changed_ |= daemons_.erase(key) > 0;
}

const Site* Census::site_of(const model::Machine& machine) const {
  auto site = by_name_.find(machine.node);
  if (machine.node.empty()) {
    // The Machine learns of its node a little after the node has begun to take pods.
    const auto name = names_by_provider_id_.find(machine.provider_id);
    if (name != names_by_provider_id_.end()) site = by_name_.find(name->second);
  }
  return site != by_name_.end() && site->second->second.host ? &site->second->second : nullptr;
}

model::Resources Census::overhead_on(const model::Node& node) const {
  model::Resources overhead;
  for (const auto& [key, shape] : daemons_) {
    if (suits(node, shape)) overhead += with_pod_slot(shape.requests);
  }
  return overhead;
}

}  // namespace berth::plan
