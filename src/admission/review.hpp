#pragma once

#include "admission/registration.hpp"
#include "arch/architecture.hpp"

// An AdmissionReview in, and one out. No I/O.
namespace berth::admission {

/// It borrows the parsed body.
struct Review {
  std::string uid;
  std::string space;
  std::string kind;
  bool creating = false;
  bool dry_run = false;
  JsonView object;
  /// The pod, or a DaemonSet's template; null for other kinds.
  JsonView pod;
  JsonView old_pod;
};

Result<Review> parse_review(JsonView body);

/// Why it is none of the webhook's business, as a metric's label. Empty if it is.
std::string_view reason_to_skip(const Review& review, const Reach& reach);

/// What the author wrote: the pod's spec and its metadata that matter, less what an earlier call added.
struct Draft {
  JsonObject pod;
  bool was_decided = false;
  arch::ArchSubject subject;
};

Draft draft_of(const Review& review, const arch::ArchPolicy& policy);

/// The JSON Patch that takes the reviewed object to the draft with the decision applied. Empty if they agree.
JsonArray patch_for(const Review& review, Draft draft, const arch::ArchDecision& decision);

Json allow(const Review& review, const JsonArray& patch = {}, const std::vector<std::string>& warnings = {});
Json deny(const Review& review, std::string_view message);

}  // namespace berth::admission
