#include "model/quota.hpp"

namespace berth::model {
namespace {

Resources with_full_names(JsonView list) {
  Resources resources;
  for (const auto& [name, amount] : Resources::from_json(list).entries()) {
    const bool is_request =
        name == "cpu" || name == "memory" || name == "ephemeral-storage" || name.starts_with("hugepages-");
    resources.set(is_request ? "requests." + name : (name == "count/pods" ? "pods" : name), amount);
  }
  return resources;
}

}  // namespace

Quota decode_quota(JsonView object) {
  Quota quota{.key = {object["metadata"]["namespace"].string(), object["metadata"]["name"].string()}};
  if (!object["spec"]["scopes"].array().empty() || object["spec"]["scopeSelector"]) return quota;
  quota.hard = with_full_names(object["spec"]["hard"]);
  quota.used = with_full_names(object["status"]["used"]);
  return quota;
}

Resources quota_charge(const Resources& requests, const Resources& limits) {
  Resources charge{{"pods", one_unit}};
  for (const auto& [name, amount] : requests.entries()) charge.set("requests." + name, amount);
  for (const auto& [name, amount] : limits.entries()) charge.set("limits." + name, amount);
  return charge;
}

}  // namespace berth::model
