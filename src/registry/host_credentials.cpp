#include "registry/host_credentials.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include <unistd.h>

#include "base/text.hpp"
#include "net/files.hpp"
#include "net/log.hpp"
#include "net/process.hpp"

namespace berth::registry {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<std::string>;

constexpr Duration reread_after = 1min;
constexpr Duration plugin_timeout = 20s;
constexpr Duration helper_lifetime = 5min;
constexpr Duration failure_lifetime = 10s;

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool is_there(const std::string& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

/// The path itself if it is no folder. A mounted ConfigMap also has each file in a hidden folder, which is left out.
Paths files_under(const std::string& path, const Paths& extensions, int depth) {
  if (!is_folder(path)) return {path};
  Paths files;
  std::error_code error;
  for (fs::directory_iterator entry(path, error); !error && entry != fs::directory_iterator(); entry.increment(error)) {
    const fs::path& found = entry->path();
    if (found.filename().string().starts_with('.')) continue;
    if (is_folder(found)) {
      if (depth > 0) files.append_range(files_under(found, extensions, depth - 1));
    } else if (std::ranges::contains(extensions, found.extension().string())) {
      files.push_back(found);
    }
  }
  std::ranges::sort(files);
  return files;
}

template <class Parse>
auto parse_file(const std::string& path, const Parse& parse) {
  return net::read_file(path).and_then([&](const std::string& text) {
    return parse(text).transform_error([&](const std::string& why) { return formatted("{}: {}", path, why); });
  });
}

std::string default_docker_config() {
  Paths candidates;
  if (const char* folder = std::getenv("DOCKER_CONFIG"))
    return is_there(folder + std::string("/config.json")) ? folder : "";
  if (const char* home = std::getenv("HOME")) candidates.push_back(formatted("{}/.docker/config.json", home));
  candidates.emplace_back("/var/lib/kubelet/config.json");
  const auto found = std::ranges::find_if(candidates, is_there);
  return found == candidates.end() ? "" : *found;
}

Result<> read_docker(const std::string& path, CredentialFiles& files) {
  const auto parse = [](std::string_view text) { return parse_docker_config(text, "the Docker config"); };
  return parse_file(is_folder(path) ? path + "/config.json" : path, parse).transform([&](DockerConfig config) {
    files.docker = std::move(config);
  });
}

Result<> read_containerd(const std::string& path, CredentialFiles& files) {
  for (const std::string& file : files_under(path, {".toml"}, 3)) {
    const std::string folder = fs::path(file).parent_path().filename();
    const auto keyring = parse_file(file, [&](std::string_view text) { return parse_containerd_config(text, folder); });
    if (!keyring) return fail(keyring.error());
    files.containerd.add(*keyring);
  }
  return {};
}

Result<> read_providers(const std::string& path, CredentialFiles& files) {
  for (const std::string& file : files_under(path, {".json", ".yaml", ".yml"}, 0)) {
    const auto providers = parse_file(file, parse_provider_config);
    if (!providers) return fail(providers.error());
    files.providers.append_range(*providers);
  }
  return {};
}

Result<> check_programs(const std::vector<Provider>& providers, const std::string& folder) {
  for (const Provider& provider : providers) {
    const std::string path = formatted("{}/{}", folder, provider.name);
    if (::access(path.c_str(), X_OK) != 0)
      return fail(formatted("the credential provider {} is not a program", printable(path)));
  }
  return {};
}

Result<> read_source(Result<> (*read)(const std::string&, CredentialFiles&), const std::string& chosen,
                     const std::string& fallback, CredentialFiles& files) {
  if (!chosen.empty()) return read(chosen, files);
  if (!is_there(fallback)) return {};
  if (const auto outcome = read(fallback, files); !outcome)
    log::warning("cannot read registry credentials", {{"error", outcome.error()}});
  return {};
}

Result<Json> reply_of(const Result<net::CommandOutput>& output) {
  if (!output) return fail(output.error());
  if (output->exit_code != 0) return fail(formatted("it exited with code {}", output->exit_code));
  return parse_json(output->text).transform_error([](const std::string& why) { return "its output is " + why; });
}

Keyring missing_keyring() {
  Keyring keyring;
  keyring.unavailable = true;
  return keyring;
}

Loaded<Keyring> plugin_failed(std::string_view plugin, std::string_view why) {
  log::warning("a credential plugin failed", {{"plugin", plugin}, {"error", why}});
  return {.value = missing_keyring(), .lifetime = failure_lifetime};
}

/// What it says on standard error may hold a secret.
net::Task<Result<net::CommandOutput>> run_plugin(net::Command command, std::string input) {
  command.timeout = plugin_timeout;
  command.errors = net::Errors::dropped;
  command.input = std::move(input);
  command.most_output = std::size_t{1} << 20U;
  return net::run_command(std::move(command));
}

net::Task<Loaded<Keyring>> run_helper(std::string program, std::string server) {
  net::Command command{.words = {program, "get"}};
  const auto output = co_await run_plugin(std::move(command), server);
  if (output && output->text.starts_with("credentials not found")) co_return Loaded<Keyring>{.lifetime = reread_after};
  const auto reply = reply_of(output);
  if (!reply) co_return plugin_failed(program, reply.error());
  const std::string_view user = JsonView(*reply)["Username"].view();
  const std::string_view secret = JsonView(*reply)["Secret"].view();
  const Json entry{{"username", user}, {user == "<token>" ? "identitytoken" : "password", secret}};
  Loaded<Keyring> loaded{.lifetime = helper_lifetime};
  loaded.value.add(server, decode_credential(entry, program).value_or(Credential()));
  co_return loaded;
}

}  // namespace

Result<CredentialFiles> read_credential_files(const CredentialPaths& paths) {
  if (paths.provider_config.empty() != paths.provider_bin_dir.empty())
    return fail("--image-credential-provider-config and --image-credential-provider-bin-dir go together");
  CredentialFiles files;
  return read_source(read_docker, paths.docker_config, paths.docker_config.empty() ? default_docker_config() : "",
                     files)
      .and_then([&] { return read_source(read_containerd, paths.containerd_config, "/etc/containerd", files); })
      .and_then([&] { return read_source(read_providers, paths.provider_config, "", files); })
      .and_then([&] { return check_programs(files.providers, paths.provider_bin_dir); })
      .transform([&] { return std::move(files); });
}

HostCredentials::HostCredentials(CredentialPaths paths, CredentialFiles files)
    : paths_(std::move(paths)), files_(std::move(files)), read_at_(net::now()) {}

void HostCredentials::reread() {
  if (net::now() - read_at_ < reread_after) return;
  read_at_ = net::now();
  if (auto files = read_credential_files(paths_)) {
    files_ = std::move(*files);
  } else {
    log::warning("keeping the registry credentials read earlier", {{"error", files.error()}});
  }
}

net::Task<HostCredentials::Found> HostCredentials::find(Reference image) {
  reread();
  std::vector<Credential> found;
  bool complete = true;
  // A copy, since the files may be read again during a wait.
  const std::vector<Provider> providers = files_.providers;
  for (const Provider& provider : providers) {
    if (std::ranges::none_of(provider.patterns, [&](const std::string& it) { return matches(it, image); })) continue;
    const Keyring provided = co_await ask_provider(provider, image);
    found.append_range(provided.find(image));
    complete &= !provided.unavailable;
  }
  found.append_range(files_.containerd.find(image));
  found.append_range(files_.docker.keyring.find(image));
  const Keyring helped = co_await ask_helper(image);
  found.append_range(helped.find(image));
  co_return Found{std::move(found), complete && !helped.unavailable};
}

std::string HostCredentials::provider_key(const Provider& provider, const Reference& image) const {
  const auto known = key_types_.find(provider.name);
  const std::string type = known == key_types_.end() ? "Image" : known->second;
  return formatted("provider {} {}", provider.name,
                   type == "Global"     ? ""
                   : type == "Registry" ? image.host
                                        : image.name());
}

net::Task<Keyring> HostCredentials::ask_provider(Provider provider, Reference image) {
  const auto slot =
      answers_.ask(provider_key(provider, image), [&](const auto&) { return run_provider(provider, image); });
  co_await Memo<Keyring>::settle(slot, net::now() + plugin_timeout);
  co_return slot->value.value_or(missing_keyring());
}

net::Task<Loaded<Keyring>> HostCredentials::run_provider(Provider provider, Reference image) {
  net::Command command{.words = {formatted("{}/{}", paths_.provider_bin_dir, provider.name)},
                       .environment = provider.environment};
  command.words.append_range(provider.arguments);
  const Json request{
      {"apiVersion", provider.api_version}, {"kind", "CredentialProviderRequest"}, {"image", image.name()}};
  const auto reply = reply_of(co_await run_plugin(std::move(command), to_text(request)));
  if (!reply) co_return plugin_failed(provider.name, reply.error());
  const JsonView response(*reply);
  if (response["kind"].view() != "CredentialProviderResponse")
    co_return plugin_failed(provider.name, "its output is not a CredentialProviderResponse");

  key_types_[provider.name] = response["cacheKeyType"].string();
  Loaded<Keyring> loaded{.lifetime =
                             parse_duration(response["cacheDuration"].view()).value_or(provider.cache_duration)};
  for (const auto& [pattern, entry] : response["auth"].object())
    loaded.value.add(pattern, decode_credential(entry, "the provider " + provider.name).value_or(Credential()));
  co_return loaded;
}

net::Task<Keyring> HostCredentials::ask_helper(Reference image) {
  std::string helper;
  for (const auto& [server, name] : files_.docker.helpers) {
    if (matches(server, image)) helper = name;
  }
  if (helper.empty()) co_return Keyring();
  // Docker files the Hub's credentials under the address of its first API.
  const std::string server = image.host == "docker.io" ? "https://index.docker.io/v1/" : image.host;
  const auto slot = answers_.ask(formatted("helper {} {}", helper, server),
                                 [&](const auto&) { return run_helper("docker-credential-" + helper, server); });
  co_await Memo<Keyring>::settle(slot, net::now() + plugin_timeout);
  co_return slot->value.value_or(missing_keyring());
}

}  // namespace berth::registry
