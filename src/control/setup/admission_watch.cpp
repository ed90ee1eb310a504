#include "control/setup/admission_watch.hpp"

#include "manifest/pod_edit.hpp"

namespace berth::control {
namespace {

constexpr std::string_view admission_group = "/apis/admissionregistration.k8s.io/v1";

/// Without what changes all the time, such as a webhook's certificate.
std::string fingerprint_of(JsonView object) {
  JsonObject rules = object.object();
  for (const char* key : {"apiVersion", "kind", "status"}) rules.erase(key);
  rules["metadata"] = {object["metadata"]["labels"].json(), object["metadata"]["annotations"].json()};
  for (Json& webhook : array_at(rules, "webhooks")) {
    if (webhook.is_object()) object_at(webhook.get_object(), "clientConfig").erase("caBundle");
  }
  return manifest::fingerprint(rules);
}

}  // namespace

AdmissionWatch::AdmissionWatch(kube::Client* client, const std::vector<std::string>& spaces, OnChange on_change)
    : on_change_(std::move(on_change)) {
  for (const std::string& space : spaces.empty() ? std::vector<std::string>(1) : spaces)
    follow(client, kube::limit_ranges, space);
  for (const kube::Resource resource :
       {kube::namespaces, kube::priority_classes, kube::runtime_classes, kube::storage_classes})
    follow(client, resource, "");
  for (const std::string_view plural : {"mutatingwebhookconfigurations", "validatingwebhookconfigurations",
                                        "validatingadmissionpolicies", "validatingadmissionpolicybindings"})
    follow(client, {admission_group, plural}, "");
}

void AdmissionWatch::follow(kube::Client* client, kube::Resource resource, const std::string& space) {
  Kind* kind = &kinds_.emplace_back();
  const auto tell = [this, kind, is_namespace = resource.plural == kube::namespaces.plural](const model::Key& key) {
    if (kind->is_listed) on_change_(is_namespace ? key.name : key.space);
  };
  const auto observe = [kind, tell](JsonView object, bool) {
    const model::Key key = kube::key_of(object);
    const std::string fingerprint = fingerprint_of(object);
    if (std::exchange(kind->fingerprints[key], fingerprint) != fingerprint) tell(key);
  };
  const auto forget = [kind, tell](const model::Key& key) {
    kind->fingerprints.erase(key);
    tell(key);
  };
  // What these miss, a real pod shows.
  kind->watch.emplace(client, kube::WatchOptions{.resource = resource,
                                                 .space = space,
                                                 .stale_after = 15min,
                                                 .may_be_forbidden = true,
                                                 .on_object = observe,
                                                 .on_removal = forget,
                                                 .on_list = [kind](Time) { kind->is_listed = true; }});
}

}  // namespace berth::control
