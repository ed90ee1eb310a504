#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/field_reader.hpp"
#include "model/node.hpp"

// Where a pool's pods go and how many there may be. RunnerPools and WorkerPools share it.
namespace berth::model {

/// A percentage in thousandths, so that 57% of 100 is exactly 57.
struct Percent {
  static constexpr Milli whole = 100'000;
  Milli thousandths = whole;

  /// Rounds down.
  [[nodiscard]] std::int64_t of(std::int64_t amount) const;
  [[nodiscard]] std::string text() const;
  bool operator==(const Percent&) const = default;
};

struct BurstSpec {
  std::string node_label_key;
  /// Empty for any value.
  std::vector<std::string> node_label_values;
  JsonArray tolerations;
  int max = 0;
  bool exclusive = false;

  [[nodiscard]] bool has(const Node& node) const;
  bool operator==(const BurstSpec&) const = default;
};

struct PlacementSpec {
  StringMap eligibility;
  std::optional<BurstSpec> burst;
  Duration scale_up_delay{};
  std::string preferred_arch;

  [[nodiscard]] bool is_burst_node(const Node& node) const { return burst && burst->has(node); }
  [[nodiscard]] bool is_exclusive() const { return burst && burst->exclusive; }
  /// It has burst nodes, and fixed nodes that it would rather use.
  [[nodiscard]] bool overflows() const { return burst && !burst->exclusive; }
  /// Berth decides when a pod that has no room may get a node, or which.
  [[nodiscard]] bool holds_overflow() const { return scale_up_delay > 0s || overflows(); }
  bool operator==(const PlacementSpec&) const = default;
};

struct UniformSizing {
  int nodes = 0;
  Resources allocatable;
  /// By resource, what other workloads take.
  std::map<std::string, Percent, std::less<>> baseline;

  bool operator==(const UniformSizing&) const = default;
};

struct SizingSpec {
  /// Without it, the nodes are measured.
  std::optional<UniformSizing> uniform;
  /// Kept free on each measured node.
  Resources headroom;
  Percent usable;

  bool operator==(const SizingSpec&) const = default;
};

struct AutoscaleSpec {
  int floor = 1;
  std::optional<Milli> memory_budget;
  Percent min_available{15'000};
  Duration interval = 45s;

  bool operator==(const AutoscaleSpec&) const = default;
};

/// `max_field` is what the pool's kind calls burst's maximum.
PlacementSpec read_placement(const FieldReader& field, std::string_view max_field);
std::optional<SizingSpec> read_sizing(const FieldReader& field);
std::optional<AutoscaleSpec> read_autoscale(const FieldReader& field);

}  // namespace berth::model
