#pragma once

#include <optional>
#include <string>
#include <vector>

#include "net/client.hpp"

namespace berth::kube {

struct ExecPlugin {
  std::string api_version;
  std::vector<std::string> words;
  StringMap environment;
  std::string install_hint;
  /// Passed on when the plugin asks for it with provideClusterInfo.
  Json cluster;
};

/// Where the API server is, and who to be there. Files are named, not read, where their content may rotate.
struct Config {
  std::string server;
  net::Transport transport;
  std::string client_certificate_file;
  std::string client_key_file;
  std::string token;
  std::string token_file;
  /// Basic authentication and impersonation.
  net::Headers headers;
  std::optional<ExecPlugin> exec;
  /// Impersonated groups and extra fields.
  net::HeaderList repeated_headers;
  std::string ca_file;
};

struct ConfigChoice {
  std::string kubeconfig;
  std::string context;
};

/// As kubectl: the chosen file, else the files in KUBECONFIG, else ~/.kube/config, else the pod's service account.
Result<Config> load_config(const ConfigChoice& choice);

/// Merges the files; the first to define a name, or the current context, wins.
Result<Config> load_kubeconfig(const std::vector<std::string>& paths, std::string_view context);

}  // namespace berth::kube
