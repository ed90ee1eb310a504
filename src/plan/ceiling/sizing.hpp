#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/pool_spec.hpp"
#include "model/shape.hpp"

// How many slots a pool's fixed nodes hold, and the ceiling that follows.
namespace berth::plan {

/// What pods take, by node, with their number under "pods".
using NodeUse = std::map<std::string, model::Resources, std::less<>>;

/// Why a node does not count.
enum class LeftOut { burst_node, not_ready, cordoned, tainted, not_selected };

/// The working for one node, or for all the nodes of uniform sizing.
struct NodeFit {
  std::string name;
  int count = 1;
  std::optional<LeftOut> left_out;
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

/// The figures of the side that sets a ceiling.
struct Working {
  std::string side;
  /// The fixed nodes that count, the labels that it asks of them, and the resources that limit it there.
  std::int64_t nodes = 0;
  StringMap selector;
  std::set<std::string> limited_by;
  /// As in SideSizing.
  int fits = 0;
  int usable = 0;
  int burst = 0;
  model::Percent margin;
  /// Instead, `fits` counts the jobs whose two sides fit the nodes together.
  bool is_shared = false;
};

struct Ceiling {
  enum class Basis { unlimited, max_runners, volume, burst, uniform, measured };

  /// Unset for no limit.
  std::optional<int> slots;
  Basis basis = Basis::unlimited;
  Working working;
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
