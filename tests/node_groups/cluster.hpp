#pragma once

#include <gmock/gmock.h>

#include "explain/node_groups.hpp"

namespace berth::plan {

using Lines = std::vector<std::string>;

Json yaml(std::string_view text);
/// `patch` over `base`, as a JSON merge patch.
Json merged(std::string_view base, std::string_view patch);

/// A valid NodeGroup of up to ten nodes with 4 CPUs and 16Gi, with `spec` laid over it.
Json group_object(std::string_view spec);

/// Objects as the API server would send them, and groups to plan for. Each YAML argument states only what differs.
class Cluster {
 public:
  struct Group {
    model::NodeGroupSpec spec;
    int replicas = 0;
    model::Machines machines;
    GroupMemory memory;
  };

  Group& add_group(const std::string& name, std::string_view spec = "{}");
  /// Ready, with 4 CPUs and 16Gi.
  void put_node(const std::string& name, std::string_view object = "{}");
  /// One more replica of the group, with its Machine and its node.
  void add_member(const std::string& group, const std::string& name, std::string_view node = "{}");
  /// Unschedulable and created now, unless `object` says otherwise.
  void put_pod(const std::string& name, std::string_view requests, std::string_view object = "{}");
  void add_pods(int count, std::string_view requests, std::string_view object = "{}");

  /// Plans, and gives the actions in short: "burst 0>2", "cordon a", "release a", "spare a", "burst 2>1 a".
  Lines decide();
  Lines after(Duration wait);

  Time now = parse_time("2026-01-01T00:00:00Z").value();
  Duration delay{};
  Census census;
  /// The nodes on which a pool has a promise.
  std::set<Name> promised;
  std::map<std::string, Group> groups;
  GroupPlan last;

 private:
  int serial_ = 0;
};

}  // namespace berth::plan
