#include "model/quota.hpp"

#include <algorithm>

namespace berth::model {
namespace {

Resources with_full_names(JsonView list) {
  Resources resources;
  for (const auto& [name, amount] : Resources::from_json(list).entries()) {
    const bool is_request =
        name == "cpu" || name == "memory" || name == "ephemeral-storage" || name.starts_with("hugepages-");
    const bool is_count = name == "count/pods" || name == "count/secrets" || name == "count/persistentvolumeclaims";
    const std::string full = is_request ? "requests." + name : name.substr(is_count ? name.find('/') + 1 : 0);
    resources.set(full, resources.has(full) ? std::min(amount, resources[full]) : amount);
  }
  return resources;
}

bool is_within(const Requirement& scope, const QuotaTraits& pod) {
  if (scope.key == "PriorityClass") return holds(scope, pod.priority_class.empty() ? nullptr : &pod.priority_class);
  if (scope.key.ends_with("Terminating")) return pod.has_deadline != scope.key.starts_with("Not");
  if (scope.key.ends_with("BestEffort")) return pod.is_best_effort != scope.key.starts_with("Not");
  return scope.key == "CrossNamespacePodAffinity" && pod.looks_across_namespaces;
}

}  // namespace

bool Quota::covers(const QuotaTraits& pod) const {
  return std::ranges::all_of(scopes, [&](const Requirement& scope) { return is_within(scope, pod); });
}

Resources Quota::own(const Resources& amounts) const {
  if (scopes.empty()) return amounts;
  Resources renamed;
  for (const auto& [name, amount] : amounts.entries()) renamed.set(key.name.text() + ":" + name, amount);
  return renamed;
}

Quota decode_quota(JsonView object) {
  Quota quota{.key = {object["metadata"]["namespace"].string(), object["metadata"]["name"].string()}};
  for (const std::string& scope : object["spec"]["scopes"].strings()) quota.scopes.push_back({scope, "Exists"});
  for (const JsonView scope : object["spec"]["scopeSelector"]["matchExpressions"].array())
    quota.scopes.push_back({scope["scopeName"].string(), scope["operator"].string(), scope["values"].strings()});
  quota.hard = quota.own(with_full_names(object["spec"]["hard"]));
  quota.used = quota.own(with_full_names(object["status"]["used"]));
  return quota;
}

std::string_view unscoped(std::string_view name) {
  return name.substr(name.find(':') + 1);
}

Resources quota_charge(const Resources& requests, const Resources& limits) {
  Resources charge{{"pods", one_unit}};
  for (const auto& [name, amount] : requests.entries()) charge.set("requests." + name, amount);
  for (const auto& [name, amount] : limits.entries()) charge.set("limits." + name, amount);
  return charge;
}

}  // namespace berth::model
