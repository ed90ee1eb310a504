#pragma once

#include "kube/client.hpp"
#include "net/server.hpp"

// Kubernetes ignores disruption budgets for Pending pods. A workflow pod is Pending while it pulls its image, and a
// runner can take a job before its node reports it as Running. This webhook refuses such an eviction as the budget
// would, so that a drain waits and tries again. Behind it stands deploy/eviction-policy.yaml, which needs no server
// but can only refuse for good.
namespace berth::admission {

inline constexpr std::string_view eviction_webhook_name = "evictions.berth.dev";
inline constexpr std::string_view eviction_path = "/evictions";

/// Its entry in the webhook configuration, served beside the architecture webhook that has this entry.
Json eviction_webhook(JsonView arch_webhook);

net::Task<net::Response> guard_eviction(kube::Client* client, net::ServerRequest request);

}  // namespace berth::admission
