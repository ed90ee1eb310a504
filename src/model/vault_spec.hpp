#pragma once

#include <variant>

#include "model/field_reader.hpp"

namespace berth::model {

/// An entry of a key/value engine of version 2.
struct HashiCorpEntry {
  std::string mount = "secret";
  std::string path;
  std::string space;
  /// Empty for the method's usual one.
  std::string auth_mount;
  /// For the Kubernetes method.
  std::string role;

  bool operator==(const HashiCorpEntry&) const = default;
};

struct AzureEntry {
  static constexpr std::string_view public_authority = "https://login.microsoftonline.com";

  std::string secret;
  std::string tenant_id;
  std::string client_id;
  std::string authority_url{public_authority};

  bool operator==(const AzureEntry&) const = default;
};

struct VaultSpec {
  /// Without a slash at the end, as is the authority's.
  std::string url;
  /// With the login. Empty: Berth signs in as itself.
  std::string secret_name;
  Duration refresh_interval = 5min;
  std::variant<HashiCorpEntry, AzureEntry> entry;

  /// Whoever gets to see the login, or a token that it buys, apart from Microsoft's own sign-in.
  [[nodiscard]] std::vector<std::string> recipients() const;
  /// "secret/ci/github at https://vault.example".
  [[nodiscard]] std::string description() const;
  bool operator==(const VaultSpec&) const = default;
};

VaultSpec read_vault(const FieldReader& field);

}  // namespace berth::model
