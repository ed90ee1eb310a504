#pragma once

#include "kube/client.hpp"
#include "model/pool_spec.hpp"

// What a pool's jobs may do, as the API server's access reviews tell it.

namespace berth::control {

/// The service accounts that the pool's pods run as. The runner's is the first.
std::vector<model::Key> job_accounts(const model::PoolSpec& spec, const model::Key& pool);

/// Those of the RBAC rules' rights that the account has in the namespace, or with `granted` false those that it lacks.
/// Each reads as "create pods/exec".
net::Task<std::expected<std::vector<std::string>, kube::Error>> review_rights(kube::Client* client, model::Key account,
                                                                              std::string space, JsonArray rules,
                                                                              bool granted);

/// Why the pool's container hooks would fail every job; empty if they would not.
net::Task<std::expected<std::string, kube::Error>> fault_of_hooks(kube::Client* client, const model::PoolSpec* spec,
                                                                  model::Key pool);

}  // namespace berth::control
