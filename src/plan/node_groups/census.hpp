#pragma once

#include <set>
#include <unordered_map>
#include <utility>

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_node_map.hpp>

#include "model/node_group_objects.hpp"

namespace berth::plan {

/// A node and what is on it.
struct Site {
  using Ranking = std::multimap<model::Milli, const Site*>;

  /// Unset while only pods speak of the node.
  std::optional<model::Host> host;
  /// Both count pod slots too.
  model::Resources used;
  model::Resources used_by_daemons;
  int pods = 0;
  /// Pods that keep it from being empty.
  int holders = 0;
  bool ever_held = false;
  Time first_seen;
  Time empty_since;
  /// When Berth's cordon was first seen on it.
  Time marked_at;
  /// Its place in the census's order of free CPU, while it has a host.
  std::optional<Ranking::iterator> rank;

  [[nodiscard]] const model::Node& node() const { return host->node; }
  [[nodiscard]] bool marked() const { return !host->removing_for.empty(); }
  [[nodiscard]] model::Resources room() const { return node().allocatable - used; }
};

/// Running totals of what is on each node, and the unschedulable pods by shape. An event costs the same at any size.
class Census {
 public:
  using Sites = std::map<std::string, Site, std::less<>>;
  using Queues = std::map<model::PodShape, std::map<model::Key, model::Waiter>>;

  Census() = default;
  Census(const Census&) = delete;
  Census& operator=(const Census&) = delete;
  ~Census() = default;

  void observe(model::Host host, Time now);
  void forget_node(const std::string& name);
  void observe(model::Tenant tenant, Time now);
  void forget_pod(const model::Key& key, Time now);
  void observe_daemon(const model::Key& key, model::PodShape shape);
  void forget_daemon(const model::Key& key);

  [[nodiscard]] const Sites& sites() const { return sites_; }
  /// Those with a node that has at least this much CPU free, the fullest first.
  [[nodiscard]] std::vector<const Site*> with_free_cpu(model::Milli least) const;
  /// The names of those that Berth has cordoned.
  [[nodiscard]] const std::set<std::string>& marked() const { return marked_; }
  [[nodiscard]] const Queues& queues() const { return queues_; }
  /// The machine's node; null if it has none.
  [[nodiscard]] const Site* site_of(const model::Machine& machine) const;
  /// What DaemonSets will take of a new node.
  [[nodiscard]] model::Resources overhead_on(const model::Node& node) const;

  /// Whether anything that can alter a plan has happened since the last call. Most pod events cannot.
  bool take_changed() { return std::exchange(changed_, false); }

 private:
  struct Lodging {
    Sites::iterator site;
    model::Resources size;
    model::Tenant::Stay stay;
  };

  Sites::iterator site_named(const Name& name);
  void rank(Site& site);
  void lodge(const Lodging& lodging);
  void dislodge(const Lodging& lodging, Time now);
  void dequeue(const model::Key& key);
  void drop_if_unused(Sites::iterator site);

  Sites sites_;
  boost::unordered_flat_map<Name, Sites::iterator> by_name_;
  Site::Ranking by_free_cpu_;
  std::set<std::string> marked_;
  std::unordered_map<std::string, Name> names_by_provider_id_;
  boost::unordered_node_map<model::Key, Lodging> lodgings_;
  Queues queues_;
  boost::unordered_flat_map<model::Key, Queues::iterator> queued_;
  std::map<model::Key, model::PodShape> daemons_;
  bool changed_ = false;
};

}  // namespace berth::plan
