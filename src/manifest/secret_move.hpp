#pragma once

#include <map>
#include <memory>
#include <set>

#include "model/consent.hpp"

// Moving the credentials of some pools out of a namespace in which jobs can reach them.

namespace berth::manifest {

class SecretMove {
 public:
  using Pools = std::map<model::Key, std::shared_ptr<const model::PoolSpec>>;

  /// Every one of the pools has its Secrets in `from`.
  SecretMove(Pools pools, std::string from, std::string to);

  /// The metadata of a Secret's copy, with its consent. Its name starts with `from`, as other namespaces may have a
  /// Secret of the same name.
  [[nodiscard]] JsonObject copy_of(const std::string& secret) const;
  /// The merge patch that points a pool to the copies.
  [[nodiscard]] JsonObject patch_for(const model::PoolSpec& spec) const;

  // Lines for a shell. No credential is printed, or passed as an argument.

  /// Makes the copy, or adds to the consent of one that was made for other pools.
  [[nodiscard]] std::string copy_command(const std::string& secret) const;
  /// Makes the copy where there is no original, from a file for each key.
  [[nodiscard]] std::string create_command(const std::string& secret, const std::vector<std::string>& keys) const;
  /// One line that copies all the Secrets, edits the pools, and deletes the originals.
  [[nodiscard]] std::string commands() const;

 private:
  struct Consent {
    std::set<std::string> spaces;
    std::set<std::string> urls;
  };

  [[nodiscard]] std::string name_of_copy(const std::string& secret) const;
  [[nodiscard]] std::string pipe_copy(const std::string& secret, std::string_view verb) const;
  [[nodiscard]] std::string with_namespace(std::string_view commands) const;

  Pools pools_;
  std::string from_;
  std::string to_;
  std::map<std::string, Consent> consents_;
};

}  // namespace berth::manifest
