#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "base/json.hpp"
#include "model/quantity.hpp"

namespace berth::model {

/// Not resources to Kubernetes, but a node runs out of them all the same: "port/TCP/80", and attached volumes.
inline constexpr std::string_view port_prefix = "port/";
inline constexpr std::string_view attached_volumes = "volumes";

/// Amounts by resource name. A missing one is zero, and sums saturate.
class Resources {
 public:
  using Entry = std::pair<std::string, Milli>;

  Resources() = default;
  Resources(std::initializer_list<Entry> entries);

  /// Leaves out what is no quantity; the API server has refused those already.
  static Resources from_json(JsonView list);
  [[nodiscard]] JsonObject to_json() const;

  Milli operator[](std::string_view name) const;
  [[nodiscard]] Milli cpu() const { return common_[0]; }
  [[nodiscard]] Milli memory() const { return common_[1]; }
  [[nodiscard]] bool has(std::string_view name) const;
  void set(std::string_view name, Milli amount);
  /// The same without that one.
  [[nodiscard]] Resources without(std::string_view name) const;
  /// As a node's: it has each port once, and no limit on volumes unless one is set. What is left of it stays so.
  [[nodiscard]] Resources of_node() const;

  Resources& operator+=(const Resources& other);
  Resources& operator-=(const Resources& other);
  friend Resources operator+(Resources left, const Resources& right) { return left += right; }
  friend Resources operator-(Resources left, const Resources& right) { return left -= right; }
  [[nodiscard]] Resources times(int count) const;
  /// The larger of each.
  void raise_to(const Resources& other);

  [[nodiscard]] bool fits_in(const Resources& room) const;
  /// Whether `room` is below zero in any resource that these take.
  [[nodiscard]] bool meets_debt_in(const Resources& room) const;
  [[nodiscard]] bool has_debt() const;
  /// The names of which `room` has too little.
  [[nodiscard]] std::vector<std::string> lacking_in(const Resources& room) const;
  /// How many times these fit in `room`, up to `most`.
  [[nodiscard]] int copies_in(const Resources& room, int most) const;
  [[nodiscard]] bool is_zero() const { return fits_in({}); }

  /// Sorted by name.
  [[nodiscard]] std::vector<Entry> entries() const;
  auto operator<=>(const Resources&) const = default;

 private:
  /// Calls `visit` with each amount and with its like in `other`, until that returns false.
  bool all_of(const Resources& other, auto visit) const;
  void combine(const Resources& other, auto operation);

  /// The four that every node has and the usual GPU lie in place, so most sums need neither names nor the heap.
  std::array<Milli, 5> common_{};
  std::uint8_t is_set_ = 0;
  bool is_of_node_ = false;
  /// Sorted by name.
  std::vector<Entry> others_;
};

/// The scheduler counts all but CPU in whole units, rounding up: 1Gi holds only nine pods of 0.1Gi.
Resources in_scheduler_units(Resources amounts);

/// A pod's requests, and the one of its node's `pods` that it takes.
Resources with_pod_slot(Resources requests);
Resources pod_slots(int count);

/// What the scheduler charges for a pod spec: the larger of its running containers (sidecars included) and its
/// hungriest init step, or the pod-level figure where there is one, plus overhead. A limit without a request stands for
/// the request, as it will once the API server has defaulted it.
Resources effective_requests(JsonView pod_spec);

/// The same for a pod that may be being resized: each container counts with the most that it has or is to get.
Resources requests_in_force(JsonView pod);

/// The same sum over limits, as a quota charges it.
Resources effective_limits(JsonView pod_spec);

}  // namespace berth::model
