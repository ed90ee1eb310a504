#pragma once

#include "model/field_reader.hpp"
#include "model/shape.hpp"

namespace berth::model {

/// What a Budget counts slots as, beside the resources of their pods.
inline constexpr std::string_view runners_resource = "runners";

/// Holds when all its requirements do, and so for everything when it has none.
struct LabelSelector {
  std::vector<Requirement> requirements;

  [[nodiscard]] bool matches(const StringMap& labels) const;
  bool operator==(const LabelSelector&) const = default;
};

/// One weight, guarantee and cap for a set of pools.
struct Budget {
  Name name;
  LabelSelector namespaces;
  LabelSelector pools;
  int weight = 1;
  Resources guaranteed;
  Resources max;

  /// A namespace's name counts as its label `kubernetes.io/metadata.name`, whether or not it is among them.
  [[nodiscard]] bool covers(const Name& space, StringMap space_labels, const StringMap& pool_labels) const;
  bool operator==(const Budget&) const = default;
};

struct DecodedBudget {
  /// A field with an error keeps its default.
  Budget budget;
  std::vector<FieldError> errors;
};

DecodedBudget decode_budget(JsonView object);

/// What one slot of this shape takes of a Budget.
Resources budget_charge(const SlotShape& shape);

}  // namespace berth::model
