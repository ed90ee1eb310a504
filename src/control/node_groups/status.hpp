#pragma once

#include "explain/node_groups.hpp"

namespace berth::control {

/// What is known of one NodeGroup, for its status and its metrics.
struct GroupReading {
  std::int64_t generation = 0;
  /// While there is one, the report's counts are the last that were known.
  std::optional<explain::Statement> problem;
  plan::GroupReport report;
  std::int64_t nodes_added = 0;
  std::int64_t nodes_removed = 0;
};

/// A merge patch for the whole status: what is unset is null.
Json make_group_status(const GroupReading& reading, JsonView previous, Time wall_time);

/// The counts and the memory that an earlier process left in a status.
plan::GroupReport read_group_report(JsonView status);

/// In Prometheus's text format.
std::string render_group_metrics(const std::map<std::string_view, const GroupReading*>& groups);

}  // namespace berth::control
