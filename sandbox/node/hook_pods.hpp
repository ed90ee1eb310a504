#pragma once

#include "base/json.hpp"

// The objects that the runner's container hooks create.
namespace berth::sandbox {

struct HookContext {
  /// Hooks 0.7.0, which share the runner's work volume. Otherwise 0.8.1.
  bool shares_volume = true;
  std::string runner_pod;
  std::string node;
  /// The runner's.
  StringMap environment;
  /// The hook template, or null.
  Json extension;
};

/// A name for something of the runner's, cut so that the suffix fits.
std::string hook_object_name(const HookContext& context, std::string_view suffix);

JsonObject workflow_pod(const HookContext& context, std::int64_t services);

/// A batch Job that reads the Secret for 0.7.0, and a pod for 0.8.1.
JsonObject container_step(const HookContext& context, const std::string& name, const std::string& secret);
JsonObject step_secret(const HookContext& context, const std::string& name);

/// What the hooks insist on and the rules of a SelfSubjectRulesReview do not allow, as "create pods/exec".
std::vector<std::string> missing_permissions(const HookContext& context, JsonView rules);

}  // namespace berth::sandbox
