#pragma once

#include "kube/watch.hpp"

// Managed API servers send no client certificate, and any pod can reach the port. So each webhook's registered path
// ends in a random key, which only the API server and those who may read the registration know.

namespace berth::admission {

std::string new_caller_key();

/// The key in a webhook's clientConfig; empty if its path ends in none.
std::string caller_key_of(JsonView client_config);

std::string_view without_caller_key(std::string_view path);

/// Follows the registration, to tell the API server's calls from all others.
class Callers {
 public:
  explicit Callers(kube::Client* client);

  [[nodiscard]] bool admits(std::string_view path) const;
  /// Why no call could be admitted, if that is so.
  [[nodiscard]] std::optional<std::string> problem() const;

 private:
  std::vector<std::string> keys_;
  kube::Watch watch_;
};

}  // namespace berth::admission
