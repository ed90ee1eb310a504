#include <array>
#include <cstdio>

#include "base/text.hpp"
#include "base/yaml.hpp"
#include "cli/flags.hpp"
#include "kube/client.hpp"

namespace berth::cli {
namespace {

constexpr std::array manifests{
#include "manifests.inc"
};

constexpr Duration establish_patience = 60s;

bool is_definition(JsonView object) {
  return object["kind"].view() == "CustomResourceDefinition";
}

/// A pool applied straight after `berth install` must not be refused as an unknown kind.
net::Task<Result<>> await_established(kube::Client* client, std::string path) {
  for (const Time deadline = net::now() + establish_patience; net::now() < deadline; co_await net::sleep(50ms)) {
    const Json definition = (co_await client->get(path)).value_or(Json());
    if (JsonView(definition)["status"]["conditions"].find("type", "Established")["status"].view() != "True") continue;
    if (co_await client->get(std::string(kube::runner_pools.group_path))) co_return Result<>();
  }
  co_return fail(
      formatted("the API server did not start serving {} within {}", path, format_duration(establish_patience)));
}

net::Task<Result<>> apply_all(kube::Client* client) {
  for (const std::string_view manifest : manifests) {
    for (const Json& object : parse_yaml_documents(manifest).value()) {
      const std::string name = JsonView(object)["metadata"]["name"].string();
      const std::string kind = lowercase(JsonView(object)["kind"].view());
      const std::string path =
          (is_definition(object) ? kube::custom_resource_definitions : kube::priority_classes).object({"", name});
      const auto applied = co_await client->apply(path, object);
      if (!applied)
        co_return fail(
            formatted("cannot apply {}/{} at {}: {}", kind, name, client->server(), applied.error().message));
      if (is_definition(object)) {
        if (auto established = co_await await_established(client, path); !established) co_return established;
      }
      std::puts(formatted("{}/{} applied", kind, name).c_str());
    }
  }
  co_return Result<>();
}

struct Settings {
  kube::ConfigChoice cluster;
  bool print = false;
};

ExitCode install(const Settings& settings) {
  if (settings.print) {
    for (const char* manifest : manifests) std::printf("---\n%s", manifest);
    return success;
  }
  auto cluster = kube::load_config(settings.cluster);
  if (!cluster) return complain(bad_usage, cluster.error());
  kube::Client client(std::move(*cluster));
  const auto applied = net::run_until_done(apply_all(&client));
  return applied ? success : complain(failure, applied.error());
}

}  // namespace

Command install_command() {
  const auto settings = std::make_shared<Settings>();
  Command command{.name = "install", .summary = "Apply the CRDs and the priority classes", .action = [settings] {
                    return install(*settings);
                  }};
  add_cluster_flags(command, &settings->cluster);
  command.add(toggle_flag("--print", "Print them as YAML instead", &settings->print));
  return command;
}

}  // namespace berth::cli
