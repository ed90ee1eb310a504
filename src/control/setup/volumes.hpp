#pragma once

#include <set>

#include "control/setup/setup_error.hpp"
#include "manifest/twin/storage.hpp"

namespace berth::control {

struct StorageReading {
  manifest::Storage storage;
  /// Those that make the pods' ephemeral volumes.
  std::set<std::string> drivers;
  /// A claim has no volume yet, so it is worth reading again.
  bool is_provisional = false;
};

/// Looks up the claims and StorageClasses that these pods name. One that does not exist is an error.
net::Task<std::expected<StorageReading, SetupError>> read_storage(kube::Client* client, std::string space,
                                                                  JsonArray pods);

}  // namespace berth::control
