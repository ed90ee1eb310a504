#include "admission/registration.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "model/platform.hpp"
#include "net/http.hpp"

namespace berth::admission {
namespace {

using Names = std::vector<std::string>;

constexpr int timeout_seconds = 10;

Json rule(std::string group, std::string resource, const Names& operations) {
  return {{"apiGroups", to_json(Names{std::move(group)})},
          {"apiVersions", to_json(Names{"v1"})},
          {"resources", to_json(Names{std::move(resource)})},
          {"operations", to_json(operations)},
          {"scope", "Namespaced"}};
}

Json namespaces_that(std::string_view are, const Names& names) {
  return {{"key", "kubernetes.io/metadata.name"}, {"operator", are}, {"values", to_json(names)}};
}

Json without_label(std::string_view key) {
  return {{"key", key}, {"operator", "DoesNotExist"}};
}

}  // namespace

Names Reach::left_alone() const {
  Names names{"kube-system", own_namespace};
  names.append_range(excluded);
  return names;
}

bool Reach::covers(std::string_view space) const {
  return (namespaces.empty() || std::ranges::contains(namespaces, space)) &&
         !std::ranges::contains(left_alone(), space);
}

bool is_exempt(JsonView labels) {
  return labels[model::label::pool] || labels[model::label::ignore_arch];
}

Json webhook_configuration(const Registration& registration) {
  JsonObject client{{"url", registration.url}};
  if (!registration.ca.empty()) client["caBundle"] = to_base64(registration.ca);
  JsonArray namespaces;
  namespaces.push_back(namespaces_that("NotIn", registration.reach.left_alone()));
  if (!registration.reach.namespaces.empty())
    namespaces.push_back(namespaces_that("In", registration.reach.namespaces));
  const JsonArray objects{without_label(model::label::pool), without_label(model::label::ignore_arch)};

  JsonArray webhooks;
  webhooks.emplace_back(
      JsonObject{{"name", "arch.berth.dev"},
                 {"clientConfig", client},
                 {"rules", JsonArray{rule("", "pods", {"CREATE"}), rule("apps", "daemonsets", {"CREATE", "UPDATE"})}},
                 {"namespaceSelector", JsonObject{{"matchExpressions", namespaces}}},
                 {"objectSelector", JsonObject{{"matchExpressions", objects}}},
                 {"admissionReviewVersions", to_json(Names{"v1"})},
                 {"failurePolicy", "Ignore"},
                 // A later webhook may add a sidecar.
                 {"reinvocationPolicy", "IfNeeded"},
                 {"sideEffects", "NoneOnDryRun"},
                 {"timeoutSeconds", timeout_seconds}});
  return {{"apiVersion", "admissionregistration.k8s.io/v1"},
          {"kind", "MutatingWebhookConfiguration"},
          {"metadata", JsonObject{{"name", configuration_name}}},
          {"webhooks", webhooks}};
}

Names hosts_of(JsonView configuration) {
  Names hosts;
  for (const JsonView webhook : configuration["webhooks"].array()) {
    const JsonView client = webhook["clientConfig"];
    const auto url = net::parse_url(client["url"].view());
    std::string host =
        url ? std::string(trim(url->host, "[]"))
            : formatted("{}.{}.svc", client["service"]["name"].view(), client["service"]["namespace"].view());
    if (!std::ranges::contains(hosts, host)) hosts.push_back(std::move(host));
  }
  return hosts;
}

}  // namespace berth::admission
