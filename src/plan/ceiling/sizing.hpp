#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/pool_spec.hpp"
#include "model/shape.hpp"

// How many slots a pool's fixed nodes hold, and the ceiling that follows.
namespace berth::plan {

/// What pods take, by node, with their number under "pods".
using NodeUse = std::map<std::string, model::Resources, std::less<>>;

/// The working for one node, or for all the nodes of uniform sizing.
struct NodeFit {
  std::string name;
  int count = 1;
  /// Why it does not count, if it does not.
  std::string left_out;
  model::Resources free;
  int fits = 0;
  std::string limited_by;
};

/// Pods that are placed together.
struct SideSizing {
  /// "runner", "workflow", "job" for both on one node, or "worker".
  std::string name;
  model::Resources request;
  std::vector<NodeFit> nodes;
  /// In slots: what the nodes hold, that after the margin, and what burst nodes add.
  int fits = 0;
  int usable = 0;
  int burst = 0;
};

struct Ceiling {
  /// Unset for no limit.
  std::optional<int> slots;
  /// A condition's reason, and the arithmetic in words.
  std::string basis;
  std::string working;

  bool operator==(const Ceiling&) const = default;
};

struct Sizing {
  Ceiling ceiling;
  std::vector<SideSizing> sides;
};

/// Whether a cordoned or unready node counts. It does for a figure that will outlast the moment.
enum class ClosedNodes { left_out, counted };

/// `others` is what pods that are not Berth's take.
Sizing size_pool(const model::PoolSpec& spec, const model::SlotShape& shape, const model::Nodes& nodes,
                 const NodeUse& others, ClosedNodes closed = ClosedNodes::left_out);

/// The field that keeps a pool from being sized, if there is one.
std::optional<std::string> unsizable_template(const model::PoolSpec& spec, const model::SlotShape& shape);

}  // namespace berth::plan
