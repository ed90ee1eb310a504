#pragma once

#include "kube/client.hpp"
#include "net/server.hpp"

// Kubernetes ignores disruption budgets for Pending pods, and a workflow pod is Pending for as long as it pulls its
// image. This webhook refuses such an eviction as the budget would, so that a drain waits and tries again.
namespace berth::admission {

inline constexpr std::string_view eviction_path = "/evictions";

/// Its entry in the webhook configuration, served beside the architecture webhook that has this entry.
Json eviction_webhook(JsonView arch_webhook);

net::Task<net::Response> guard_eviction(kube::Client* client, net::ServerRequest request);

}  // namespace berth::admission
