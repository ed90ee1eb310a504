#include "admission/eviction_guard.hpp"

#include "admission/callers.hpp"
#include "base/text.hpp"
#include "kube/resource.hpp"
#include "model/pod.hpp"

namespace berth::admission {

Json eviction_webhook(JsonView arch_webhook) {
  JsonObject webhook = parse_json(R"json({
    "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods/eviction"], "operations": ["CREATE"]}],
    "matchConditions": [{"name": "job-pods", "expression": "request.name.matches('-runner-[a-z0-9]{5}($|-workflow$|-step-)')"}],
    "admissionReviewVersions": ["v1"], "failurePolicy": "Ignore", "sideEffects": "None", "timeoutSeconds": 10})json")
                           .value()
                           .as_object();
  JsonObject client = arch_webhook["clientConfig"].object();
  const std::string_view keyed = arch_webhook["clientConfig"]["url"].view();
  const std::string_view url = without_caller_key(keyed);
  client["url"] = formatted("{}{}{}", url.substr(0, url.rfind('/')), eviction_path, keyed.substr(url.size()));
  webhook["name"] = eviction_webhook_name;
  webhook["clientConfig"] = std::move(client);
  return webhook;
}

net::Task<net::Response> guard_eviction(kube::Client* client, net::ServerRequest request) {
  const Json review = parse_json(request.body).value_or(Json());
  const JsonView asked = JsonView(review)["request"];
  const model::Key key{asked["namespace"].string(), asked["name"].string()};
  if (!asked["uid"] || key.space.empty() || key.name.empty())
    co_return net::text_response(400, "this is not an AdmissionReview of a pod's eviction\n");

  const Json object = (co_await client->get(kube::pods.object(key))).value_or(Json());
  const model::Pod pod = model::decode_pod(object);
  // One that runs is refused too: the policy may still see it as Pending, and its budget may be being restored.
  const bool is_protected = pod.protection != model::Protection::none && !pod.finished() && !pod.terminating;

  JsonObject response{{"uid", asked["uid"].json()}, {"allowed", !is_protected}};
  if (is_protected) {
    response["status"] = {{"code", 429}, {"reason", "TooManyRequests"}, {"message", "the pod may already have a job"}};
  }
  co_return net::json_response(
      200, {{"apiVersion", "admission.k8s.io/v1"}, {"kind", "AdmissionReview"}, {"response", response}});
}

}  // namespace berth::admission
