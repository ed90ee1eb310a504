#pragma once

#include "model/names.hpp"
#include "model/resources.hpp"

namespace berth::model {

/// A ResourceQuota, with "cpu" and the like spelt "requests.cpu", and "count/pods" spelt "pods".
struct Quota {
  Key key;
  Resources hard;
  Resources used;

  bool operator==(const Quota&) const = default;
};

/// A quota with scopes reads as having no limits: it shows itself only when the API server refuses a pod.
Quota decode_quota(JsonView object);

/// What one pod costs, in a quota's terms.
Resources quota_charge(const Resources& requests, const Resources& limits);

}  // namespace berth::model
