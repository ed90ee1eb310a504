#pragma once

#include "explain/explain.hpp"
#include "plan/fleet.hpp"

namespace berth::dashboard {

/// How each node's room is used, at one moment. It borrows the fleet.
class NodeMap {
 public:
  /// With a `focus`, the pods of all other pools count as other people's.
  NodeMap(const plan::Fleet* fleet, const model::Key* focus);

  [[nodiscard]] const std::vector<explain::NodeRoom>& rooms() const { return rooms_; }

  /// The resources that there are, and for one of them [name, state, allocatable, jobs, reserved, others] by node.
  [[nodiscard]] Json overview(std::string_view resource) const;
  /// One node with all its resources and Berth's pods; null if there is none of this name.
  [[nodiscard]] Json detail(std::string_view name) const;

 private:
  struct Use {
    model::Resources jobs;
    model::Resources reserved;
    model::Resources others;
  };

  const plan::Fleet* fleet_;
  /// Both in the order of the nodes' names.
  std::vector<explain::NodeRoom> rooms_;
  std::vector<Use> uses_;
};

}  // namespace berth::dashboard
