#pragma once

#include "registry/credentials.hpp"
#include "registry/memo.hpp"

namespace berth::registry {

/// Where Berth's own credentials are. As a node's do, they serve every pod.
struct CredentialPaths {
  /// A file or its folder. Empty: where Docker and the kubelet look, if anything is there.
  std::string docker_config;
  /// A folder that is searched for TOML files. Empty: /etc/containerd, if it is there.
  std::string containerd_config;
  /// A file, or a folder of them.
  std::string provider_config;
  std::string provider_bin_dir;
};

struct CredentialFiles {
  DockerConfig docker;
  Keyring containerd;
  std::vector<Provider> providers;
};

/// A path that somebody chose must be readable and valid. Trouble with a default one is logged.
Result<CredentialFiles> read_credential_files(const CredentialPaths& paths);

/// Finds Berth's own credentials for an image. The files are read again each minute, and a plugin's answer is kept as
/// long as it allows.
class HostCredentials {
 public:
  HostCredentials(CredentialPaths paths, CredentialFiles files);

  struct Found {
    std::vector<Credential> credentials;
    /// False if a plugin failed, so that a refusal says nothing about the image.
    bool complete = true;
  };
  /// From kubelet providers, containerd, the Docker config and its helpers, in that order.
  net::Task<Found> find(Reference image);

 private:
  void reread();
  net::Task<Keyring> ask_provider(Provider provider, Reference image);
  net::Task<Loaded<Keyring>> run_provider(Provider provider, Reference image);
  net::Task<Keyring> ask_helper(Reference image);
  [[nodiscard]] std::string provider_key(const Provider& provider, const Reference& image) const;

  CredentialPaths paths_;
  CredentialFiles files_;
  Time read_at_;
  /// The cacheKeyType that each provider last answered with. Until then its answers are kept by image.
  StringMap key_types_;
  Memo<Keyring> answers_{1024};
};

}  // namespace berth::registry
