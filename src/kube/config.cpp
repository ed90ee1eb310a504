#include "kube/config.hpp"

#include <cstdlib>
#include <filesystem>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "base/yaml.hpp"
#include "net/files.hpp"

namespace berth::kube {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view service_account_folder = "/var/run/secrets/kubernetes.io/serviceaccount";

struct File {
  fs::path path;
  Json content;
};

/// A cluster, user or context, and the folder that its relative paths start from.
struct Entry {
  JsonView fields;
  fs::path folder;

  [[nodiscard]] std::string path(std::string_view key) const {
    return fields[key].view().empty() ? "" : (folder / fields[key].view()).string();
  }
};

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

Result<Entry> find_entry(const std::vector<File>& files, std::string_view kind, std::string_view name) {
  for (const File& file : files) {
    for (const JsonView item : JsonView(file.content)[formatted("{}s", kind)].array()) {
      if (item["name"].scalar() == name) return Entry{item[kind], file.path.parent_path()};
    }
  }
  return fail(formatted("the kubeconfig has no {} named \"{}\"", kind, printable(name)));
}

Result<std::string> inline_data(const Entry& entry, std::string_view key) {
  auto bytes = from_base64(entry.fields[key].view());
  if (!bytes) return fail(formatted("the kubeconfig's {} is not base64", key));
  return *bytes;
}

Result<> read_cluster(const Entry& cluster, Config& config) {
  const std::string server = cluster.fields["server"].string();
  config.server = trim(server.contains("://") ? server : "https://" + server, "/ ");
  if (const auto url = net::parse_url(config.server); !url) return fail("the kubeconfig's server is " + url.error());

  auto ca = inline_data(cluster, "certificate-authority-data");
  if (ca && ca->empty() && cluster.fields["certificate-authority"])
    ca = net::read_file(cluster.path("certificate-authority"));
  if (!ca) return fail(ca.error());
  config.transport.ca = *ca;
  config.transport.skip_verification = cluster.fields["insecure-skip-tls-verify"].boolean();
  config.transport.server_name = cluster.fields["tls-server-name"].string();
  if (!cluster.fields["proxy-url"].view().empty()) config.transport.proxy = cluster.fields["proxy-url"].string();
  return {};
}

ExecPlugin read_exec(const Entry& user, const Entry& cluster, const Config& config) {
  const JsonView exec = user.fields["exec"];
  const std::string command = exec["command"].string();
  ExecPlugin plugin{.api_version = exec["apiVersion"].string(),
                    .words = {command.contains('/') ? (user.folder / command).string() : command},
                    .install_hint = exec["installHint"].string()};
  plugin.words.append_range(exec["args"].strings());
  for (const JsonView item : exec["env"].array()) plugin.environment[item["name"].string()] = item["value"].scalar();
  if (exec["provideClusterInfo"].boolean()) {
    plugin.cluster = {
        {"server", config.server},
        {"tls-server-name", config.transport.server_name},
        {"insecure-skip-tls-verify", config.transport.skip_verification},
        {"certificate-authority-data", to_base64(config.transport.ca)},
        {"config", cluster.fields["extensions"].find("name", "client.authentication.k8s.io/exec")["extension"].json()}};
  }
  return plugin;
}

Result<> read_user(const Entry& user, const Entry& cluster, Config& config) {
  if (user.fields["auth-provider"])
    return fail("the kubeconfig's user has an auth-provider, which is obsolete; use an exec plugin");
  if (user.fields["as-groups"].array().size() > 1) return fail("the kubeconfig's as-groups may name one group at most");
  const auto certificate = inline_data(user, "client-certificate-data");
  const auto key = inline_data(user, "client-key-data");
  if (!certificate || !key) return fail(certificate ? key.error() : certificate.error());
  config.transport.client_certificate = *certificate;
  config.transport.client_key = *key;
  if (certificate->empty()) config.client_certificate_file = user.path("client-certificate");
  if (key->empty()) config.client_key_file = user.path("client-key");
  config.token = user.fields["token"].scalar();
  config.token_file = user.path("tokenFile");
  if (user.fields["username"]) {
    config.headers["authorization"] =
        "Basic " + to_base64(user.fields["username"].scalar() + ":" + user.fields["password"].scalar());
  }
  if (user.fields["as"]) config.headers["impersonate-user"] = user.fields["as"].string();
  if (user.fields["as-uid"]) config.headers["impersonate-uid"] = user.fields["as-uid"].scalar();
  for (const std::string& group : user.fields["as-groups"].strings()) config.headers["impersonate-group"] = group;
  if (user.fields["exec"]) config.exec = read_exec(user, cluster, config);
  return {};
}

Result<Config> in_cluster_config() {
  const std::string host = variable("KUBERNETES_SERVICE_HOST");
  const std::string port = variable("KUBERNETES_SERVICE_PORT");
  if (host.empty() || port.empty()) {
    return fail("found no cluster: pass --kubeconfig, set KUBECONFIG, create ~/.kube/config or run in a pod");
  }
  const auto ca = net::read_file(formatted("{}/ca.crt", service_account_folder));
  if (!ca) return fail(ca.error());
  return Config{.server = formatted("https://{}:{}", host.contains(':') ? "[" + host + "]" : host, port),
                .transport = {.ca = *ca},
                .token_file = formatted("{}/token", service_account_folder)};
}

}  // namespace

Result<Config> load_kubeconfig(const std::vector<std::string>& paths, std::string_view context) {
  std::vector<File> files;
  std::string chosen(context);
  for (const std::string& path : paths) {
    const auto text = net::read_file(path);
    if (!text) return fail(text.error());
    auto content = parse_yaml(*text);
    if (!content) return fail(formatted("{}: {}", path, content.error()));
    if (chosen.empty()) chosen = JsonView(*content)["current-context"].scalar();
    files.push_back({fs::absolute(path), std::move(*content)});
  }
  if (chosen.empty()) return fail(formatted("{} sets no current-context; pass --context", join(paths, ", ")));

  const auto found = find_entry(files, "context", chosen);
  if (!found) return fail(found.error());
  const auto cluster = find_entry(files, "cluster", found->fields["cluster"].scalar());
  if (!cluster) return fail(cluster.error());
  Config config;
  if (const auto read = read_cluster(*cluster, config); !read) return fail(read.error());
  if (found->fields["user"].scalar().empty()) return config;
  const auto user = find_entry(files, "user", found->fields["user"].scalar());
  if (!user) return fail(user.error());
  if (const auto read = read_user(*user, *cluster, config); !read) return fail(read.error());
  return config;
}

Result<Config> load_config(const ConfigChoice& choice) {
  if (!choice.kubeconfig.empty()) return load_kubeconfig({choice.kubeconfig}, choice.context);
  const std::string listed = variable("KUBECONFIG");
  std::vector<std::string> paths =
      listed.empty() ? std::vector{variable("HOME") + "/.kube/config"} : split(listed, ':');
  std::erase_if(paths, [](const std::string& path) {
    std::error_code unreadable;
    return !fs::exists(path, unreadable);
  });
  return paths.empty() ? in_cluster_config() : load_kubeconfig(paths, choice.context);
}

}  // namespace berth::kube
