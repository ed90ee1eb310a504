#pragma once

#include "base/json.hpp"

// Whether a kubelet takes a pod.
namespace berth::sandbox {

/// Thousandths of each resource's unit.
using Resources = std::map<std::string, std::int64_t, std::less<>>;

/// A Kubernetes quantity in thousandths, rounded up. Nothing if it is malformed, negative or too large.
std::optional<std::int64_t> parse_thousandths(std::string_view quantity);
Resources read_resources(JsonView list);

/// What the pod needs at its peak, and one of "pods".
Resources effective_requests(JsonView spec);

struct Rejection {
  std::string reason;
  std::string message;
};

std::optional<Rejection> check_fit(const Resources& requests, const Resources& used, const Resources& allocatable);

/// The node selector, required node affinity and NoExecute taints, which matter to a pod that bypassed the scheduler.
std::optional<Rejection> check_placement(JsonView spec, JsonView node);

}  // namespace berth::sandbox
