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

/// Reads a cluster, user or context, and remembers the first mistake in it.
class Entry {
 public:
  Entry(JsonView fields, fs::path folder, std::string description)
      : fields_(fields), folder_(std::move(folder)), description_(std::move(description)) {
    require(!fields || fields.json().is_object(), "its content must be keys and values");
  }

  JsonView operator[](std::string_view key) const { return fields_[key]; }
  [[nodiscard]] const Result<>& verdict() const { return verdict_; }

  void require(bool holds, std::string_view otherwise) {
    if (!holds && verdict_) verdict_ = fail(formatted("the kubeconfig's {}: {}", description_, otherwise));
  }

  /// YAML reads an unquoted 0123 or 1.10 as a number, which would be spelled otherwise when it is sent.
  std::string text(JsonView value, std::string_view name) {
    require(!value || value.json().is_string(), formatted("{} must be a string; put it in quotes", name));
    return value.string();
  }
  std::string text(std::string_view key) { return text(fields_[key], key); }

  std::vector<std::string> texts(JsonView list, std::string_view name) {
    require(!list || list.json().is_array(), formatted("{} must be a list", name));
    std::vector<std::string> all;
    for (const JsonView item : list.array()) all.push_back(text(item, formatted("each of {}", name)));
    return all;
  }

  bool flag(JsonView value, std::string_view name) {
    require(!value || value.json().is_bool(), formatted("{} must be true or false", name));
    return value.boolean();
  }

  std::string data(std::string_view key) {
    const auto bytes = from_base64(text(key));
    require(bytes.has_value(), formatted("{} is not base64", key));
    return bytes.value_or("");
  }

  /// Relative paths start from the file that names them.
  [[nodiscard]] std::string resolve(const std::string& path) const {
    return path.empty() ? "" : (folder_ / path).string();
  }

 private:
  JsonView fields_;
  fs::path folder_;
  std::string description_;
  Result<> verdict_;
};

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

Result<Entry> find_entry(const std::vector<File>& files, std::string_view kind, std::string_view name) {
  const std::string description = formatted("{} named \"{}\"", kind, printable(name, 200));
  for (const File& file : files) {
    std::vector<JsonView> found;
    for (const JsonView item : JsonView(file.content)[formatted("{}s", kind)].array()) {
      if (item["name"].scalar() == name) found.push_back(item[kind]);
    }
    if (found.size() > 1) return fail(formatted("{} has more than one {}", file.path.string(), description));
    if (!found.empty()) return Entry(found[0], file.path.parent_path(), description);
  }
  return fail("the kubeconfig has no " + description);
}

void read_server(Entry& cluster, Config& config) {
  const std::string server(trim(cluster.text("server")));
  cluster.require(!server.empty(), "server is missing");
  auto url = net::parse_url(server.contains("://") ? server : "https://" + server);
  cluster.require(url.has_value(), "server is " + url.error_or(""));
  if (!url) return;
  cluster.require(!url->authority.contains('@'), "server may not hold a user name or password");
  url->query.clear();
  config.server = trim(net::to_text(*url), "/");
}

void read_cluster(Entry& cluster, Config& config) {
  read_server(cluster, config);
  net::Transport& transport = config.transport;
  transport.ca = cluster.data("certificate-authority-data");
  if (transport.ca.empty()) config.ca_file = cluster.resolve(cluster.text("certificate-authority"));
  if (!config.ca_file.empty()) {
    const auto ca = net::read_file(config.ca_file);
    cluster.require(ca.has_value(), ca.error_or(""));
    transport.ca = ca.value_or("");
  }
  transport.skip_verification = cluster.flag(cluster["insecure-skip-tls-verify"], "insecure-skip-tls-verify");
  cluster.require(!transport.skip_verification || transport.ca.empty(),
                  "insecure-skip-tls-verify cannot go with a certificate authority; keep one");
  transport.server_name = cluster.text("tls-server-name");
  if (const std::string proxy = cluster.text("proxy-url"); !proxy.empty()) transport.proxy = proxy;
}

ExecPlugin read_exec(Entry& user, const Entry& cluster, const Config& config) {
  const JsonView exec = user["exec"];
  const std::string command = user.text(exec["command"], "exec.command");
  ExecPlugin plugin{.api_version = exec["apiVersion"].string(),
                    .words = {command.contains('/') ? user.resolve(command) : command},
                    .install_hint = exec["installHint"].string()};
  user.require(!command.empty(), "exec.command is missing");
  user.require(plugin.api_version == "client.authentication.k8s.io/v1" ||
                   plugin.api_version == "client.authentication.k8s.io/v1beta1",
               "exec.apiVersion must be client.authentication.k8s.io/v1 or client.authentication.k8s.io/v1beta1");
  user.require(exec["interactiveMode"].view() != "Always", "exec.interactiveMode is Always, and Berth cannot prompt");
  plugin.words.append_range(user.texts(exec["args"], "exec.args"));
  user.require(!exec["env"] || exec["env"].json().is_array(), "exec.env must be a list of names and values");
  for (const JsonView item : exec["env"].array()) {
    user.require(!item["name"].view().empty(), "each of exec.env needs a name");
    plugin.environment[item["name"].string()] = user.text(item["value"], "each value in exec.env");
  }
  if (user.flag(exec["provideClusterInfo"], "exec.provideClusterInfo")) {
    plugin.cluster = {
        {"server", config.server},
        {"tls-server-name", config.transport.server_name},
        {"insecure-skip-tls-verify", config.transport.skip_verification},
        {"certificate-authority-data", to_base64(config.transport.ca)},
        {"proxy-url", config.transport.proxy.value_or("")},
        {"config", cluster["extensions"].find("name", "client.authentication.k8s.io/exec")["extension"].json()}};
  }
  return plugin;
}

void read_impersonation(Entry& user, Config& config) {
  const std::string name = user.text("as");
  const std::string uid = user.text("as-uid");
  for (const std::string& group : user.texts(user["as-groups"], "as-groups")) {
    config.repeated_headers.emplace_back("impersonate-group", group);
  }
  for (const auto& [key, values] : user["as-user-extra"].object()) {
    for (const std::string& value : user.texts(values, "as-user-extra's values")) {
      config.repeated_headers.emplace_back("impersonate-extra-" + percent_encode(key), value);
    }
  }
  user.require(!name.empty() || (uid.empty() && config.repeated_headers.empty()),
               "as-uid, as-groups and as-user-extra need a user in as");
  if (!name.empty()) config.headers["impersonate-user"] = name;
  if (!uid.empty()) config.headers["impersonate-uid"] = uid;
}

void read_credentials(Entry& user, const Entry& cluster, Config& config) {
  user.require(!user["auth-provider"], "auth-provider is obsolete; use an exec plugin");
  net::Transport& transport = config.transport;
  transport.client_certificate = user.data("client-certificate-data");
  transport.client_key = user.data("client-key-data");
  if (transport.client_certificate.empty()) {
    config.client_certificate_file = user.resolve(user.text("client-certificate"));
  }
  if (transport.client_key.empty()) config.client_key_file = user.resolve(user.text("client-key"));
  const bool has_certificate = !transport.client_certificate.empty() || !config.client_certificate_file.empty();
  user.require(!has_certificate || !transport.client_key.empty() || !config.client_key_file.empty(),
               "a client certificate needs client-key or client-key-data");

  config.token = trim(user.text("token"));
  config.token_file = user.resolve(user.text("tokenFile"));
  const bool has_token = !config.token.empty() || !config.token_file.empty();
  const std::string login = user.text("username") + ":" + user.text("password");
  const bool has_login = login != ":";
  user.require(!has_token || !has_login, "a token cannot go with a user name and password; keep one");
  if (has_login) config.headers["authorization"] = "Basic " + to_base64(login);

  // Any other credential wins over the plugin, as in kubectl.
  if (user["exec"] && !has_certificate && !has_token && !has_login) config.exec = read_exec(user, cluster, config);
}

Result<File> read_kubeconfig(const std::string& path) {
  const auto text = net::read_file(path);
  if (!text) return fail(text.error());
  auto content = parse_yaml(*text);
  if (!content) return fail(formatted("{} is not valid YAML: {}", path, content.error()));
  if (!content->is_null() && !content->is_object()) return fail(path + " is not a kubeconfig");
  std::error_code error;
  fs::path absolute = fs::absolute(path, error);
  if (error) return fail(formatted("cannot locate {}: {}", path, error.message()));
  return File{std::move(absolute), std::move(*content)};
}

Result<Config> in_cluster_config() {
  const std::string host = variable("KUBERNETES_SERVICE_HOST");
  const std::string port = variable("KUBERNETES_SERVICE_PORT");
  if (host.empty() || port.empty()) {
    return fail("found no cluster: pass --kubeconfig, set KUBECONFIG, create ~/.kube/config or run in a pod");
  }
  const std::string ca_file = formatted("{}/ca.crt", service_account_folder);
  const auto ca = net::read_file(ca_file);
  if (!ca) return fail(ca.error());
  return Config{.server = formatted("https://{}:{}", host.contains(':') ? "[" + host + "]" : host, port),
                .transport = {.ca = *ca},
                .token_file = formatted("{}/token", service_account_folder),
                .ca_file = ca_file};
}

}  // namespace

Result<Config> load_kubeconfig(const std::vector<std::string>& paths, std::string_view context) {
  std::vector<File> files;
  std::string chosen(context);
  for (const std::string& path : paths) {
    auto file = read_kubeconfig(path);
    if (!file) return fail(file.error());
    if (chosen.empty()) chosen = JsonView(file->content)["current-context"].scalar();
    files.push_back(std::move(*file));
  }
  if (chosen.empty()) return fail(formatted("{} sets no current-context; pass --context", join(paths, ", ")));

  const auto found = find_entry(files, "context", chosen);
  if (!found) return fail(found.error());
  auto cluster = find_entry(files, "cluster", (*found)["cluster"].scalar());
  if (!cluster) return fail(cluster.error());
  Config config;
  read_cluster(*cluster, config);
  if (!cluster->verdict()) return fail(cluster->verdict().error());
  if ((*found)["user"].scalar().empty()) return config;
  auto user = find_entry(files, "user", (*found)["user"].scalar());
  if (!user) return fail(user.error());
  read_impersonation(*user, config);
  // As in kubectl, no credential travels in the clear.
  if (config.server.starts_with("https://")) read_credentials(*user, *cluster, config);
  return user->verdict().transform([&] { return std::move(config); });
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
  if (!paths.empty()) return load_kubeconfig(paths, choice.context);
  if (!choice.context.empty()) {
    return fail(formatted("found no kubeconfig to take the context \"{}\" from", printable(choice.context, 200)));
  }
  return in_cluster_config().transform_error([&](const std::string& why) {
    return listed.empty() ? why : formatted("no file in KUBECONFIG ({}) exists; {}", printable(listed), why);
  });
}

}  // namespace berth::kube
