#pragma once

#include <set>

#include "kube/client.hpp"
#include "plan/fleet.hpp"

namespace berth::control {

/// Cleans up after pools whose finalizer was removed by force. There are no credentials left to deregister with, so a
/// runner that has a job is left to finish, and GitHub drops the others' registrations by itself.
class Orphans {
 public:
  Orphans(kube::Client* client, plan::Fleet* fleet) : client_(client), fleet_(fleet) {}

  /// `account_uid` is that of the pool's service account, if it is still there. Without that sign that the pool
  /// existed, only pods with Berth's finalizer are touched.
  void sweep(const model::Key& pool, const std::string& account_uid);

 private:
  net::Task<> remove(kube::Resource resource, model::Key key, std::string uid, bool has_finalizer);

  kube::Client* client_;
  plan::Fleet* fleet_;
  /// UIDs.
  std::set<std::string> under_way_;
  net::Scope removing_;
};

}  // namespace berth::control
