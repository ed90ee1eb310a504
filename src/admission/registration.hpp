#pragma once

#include "base/json.hpp"
#include "base/time.hpp"
#include "kube/resource.hpp"

// Whose pods the webhook sees, and how the API server reaches it.
namespace berth::admission {

inline constexpr kube::Resource webhook_configurations{"/apis/admissionregistration.k8s.io/v1",
                                                       "mutatingwebhookconfigurations"};
inline constexpr std::string_view configuration_name = "berth-arch";
inline constexpr std::string_view webhook_path = "/mutate";

struct Reach {
  /// Empty for all.
  std::vector<std::string> namespaces;
  std::vector<std::string> excluded;
  std::string own_namespace = "berth-system";

  [[nodiscard]] std::vector<std::string> left_alone() const;
  [[nodiscard]] bool covers(std::string_view space) const;
};

/// A pool's pod, or one that has opted out.
bool is_exempt(JsonView labels);

struct Registration {
  std::string url;
  /// PEM. Empty if Berth issues its own certificate, and so fills this in itself.
  std::string ca;
  Reach reach;
};

/// The MutatingWebhookConfiguration.
Json webhook_configuration(const Registration& registration);

/// The names that the API server will expect in the certificate.
std::vector<std::string> hosts_of(JsonView configuration);

}  // namespace berth::admission
