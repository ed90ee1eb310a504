#pragma once

#include "model/names.hpp"
#include "model/shape.hpp"

namespace berth::model {

/// A ResourceQuota, with "cpu" and the like spelt "requests.cpu", and "count/pods" spelt "pods". One with scopes counts
/// other pods than the rest, so its amounts have names of their own: "NAME:requests.cpu".
struct Quota {
  Key key;
  Resources hard;
  Resources used;
  /// It counts the pods for which all of them hold.
  std::vector<Requirement> scopes;

  [[nodiscard]] bool covers(const QuotaTraits& pod) const;
  /// The amounts under this quota's names.
  [[nodiscard]] Resources own(const Resources& amounts) const;
  bool operator==(const Quota&) const = default;
};

Quota decode_quota(JsonView object);

/// The name of an amount as its quota's spec has it.
std::string_view unscoped(std::string_view name);

/// What one pod costs, in a quota's terms.
Resources quota_charge(const Resources& requests, const Resources& limits);

}  // namespace berth::model
