#pragma once

#include "model/vault_spec.hpp"
#include "net/client.hpp"

// Reads one entry of HashiCorp Vault or Azure Key Vault.
namespace berth::vault {

/// An entry's custom metadata or tags that stand for a Secret's annotations of consent. Azure allows no slash.
inline constexpr std::string_view for_namespaces = "berth-for-namespaces";
inline constexpr std::string_view for_url = "berth-for-url";

struct Query {
  model::VaultSpec spec;
  /// The data of the Secret that the spec names.
  StringMap login;
  /// Instead: a file with a token of Berth's service account. It is read each time, as the kubelet renews it.
  std::string identity_file;
  net::Transport transport;

  bool operator==(const Query&) const = default;
};

struct Entry {
  StringMap data;
  StringMap metadata;

  bool operator==(const Entry&) const = default;
};

struct Failure {
  /// The vault has said that the entry is gone, or not this reader's to see. Any other failure may pass.
  bool is_refusal = false;
  /// It holds no credential.
  std::string message;

  bool operator==(const Failure&) const = default;
};

template <class T>
using Outcome = std::expected<T, Failure>;

/// Signs in anew each time, so no token has to be kept alive.
net::Task<Outcome<Entry>> read_entry(net::HttpClient* http, Query query);

}  // namespace berth::vault
