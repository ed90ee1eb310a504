#pragma once

#include "kube/client.hpp"

namespace berth::cli {

/// The replica that runs the pools; empty if none has renewed the Lease in time.
net::Task<std::expected<std::string, kube::Error>> leader_of(kube::Client* client, model::Key lease);

/// The Lease that a pool's status names, if it names one.
std::optional<model::Key> lease_in(JsonView status);

}  // namespace berth::cli
