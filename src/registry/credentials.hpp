#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "base/time.hpp"
#include "registry/reference.hpp"

// The formats that registry credentials come in. No I/O, and no error quotes its input.
namespace berth::registry {

/// With both secrets empty it is anonymous access.
struct Credential {
  /// Where it came from, for messages.
  std::string source;
  /// A header's value: "Basic …" or "Bearer …".
  std::string authorization;
  /// A refresh token, which the realm exchanges for a bearer token.
  std::string identity_token;
  /// Sent with the first request, without waiting for a challenge.
  bool up_front = false;

  [[nodiscard]] bool anonymous() const { return authorization.empty() && identity_token.empty(); }
  /// Raw bytes that stand for the secrets in a cache's key.
  [[nodiscard]] std::string fingerprint() const;
};

/// Reads username and password, auth, identitytoken or registrytoken. An entry may have none.
Result<Credential> decode_credential(JsonView entry, std::string source);

/// Credentials, each for the images that match its pattern.
class Keyring {
 public:
  void add(std::string pattern, Credential credential);
  void add(const Keyring& other);
  /// The longest pattern first.
  [[nodiscard]] std::vector<Credential> find(const Reference& image) const;

  /// The plugin that should have filled it has failed.
  bool unavailable = false;

 private:
  std::vector<std::pair<std::string, Credential>> entries_;
};

struct DockerConfig {
  Keyring keyring;
  /// The helper's name, by server.
  StringMap helpers;
};

/// config.json, or the older .dockercfg.
Result<DockerConfig> parse_docker_config(std::string_view text, const std::string& source);

/// Its helpers are left out: whoever writes a Secret must not choose a program for Berth to run.
Result<Keyring> decode_pull_secret(JsonView secret);

/// containerd's config.toml, or a hosts.toml in the folder named `folder`. A mirror's header is for the mirror alone.
Result<Keyring> parse_containerd_config(std::string_view text, std::string_view folder);

/// A kubelet credential provider.
struct Provider {
  std::string name;
  std::string api_version;
  std::vector<std::string> patterns;
  std::vector<std::string> arguments;
  StringMap environment;
  Duration cache_duration{};
};

/// Leaves out providers that demand the pod's service account token, which only a kubelet can get.
Result<std::vector<Provider>> parse_provider_config(std::string_view text);

}  // namespace berth::registry
