#include <algorithm>
#include <cstdio>

#include "admission/callers.hpp"
#include "admission/eviction_guard.hpp"
#include "base/text.hpp"
#include "cli/arch/flags.hpp"
#include "cli/definitions.hpp"
#include "cli/flags.hpp"
#include "cli/output.hpp"
#include "kube/client.hpp"

namespace berth::cli {
namespace {

constexpr kube::Resource namespaces{"/api/v1", "namespaces"};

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

kube::Resource resource_of(JsonView object) {
  const std::string_view kind = object["kind"].view();
  if (kind == "Namespace") return namespaces;
  if (kind == "MutatingWebhookConfiguration") return admission::webhook_configurations;
  const std::string_view admission_group = admission::webhook_configurations.group_path;
  if (kind == "ValidatingAdmissionPolicy") return {admission_group, "validatingadmissionpolicies"};
  if (kind == "ValidatingAdmissionPolicyBinding") return {admission_group, "validatingadmissionpolicybindings"};
  return is_definition(object) ? kube::custom_resource_definitions : kube::priority_classes;
}

net::Task<Result<>> apply_all(kube::Client* client, std::vector<Json> objects) {
  for (const Json& object : objects) {
    const std::string name = JsonView(object)["metadata"]["name"].string();
    const std::string kind = lowercase(JsonView(object)["kind"].view());
    const std::string path = resource_of(object).object({"", name});
    auto applied = co_await client->apply(path, object);
    // A class cannot be edited. Pods that have it keep their priority.
    if (!applied && applied.error().status == 422 && kind == "priorityclass") {
      applied = co_await client->remove(path, {});
      if (applied) applied = co_await client->apply(path, object);
    }
    if (!applied)
      co_return fail(formatted("cannot apply {}/{} at {}: {}", kind, name, client->server(), applied.error().message));
    if (is_definition(object)) {
      if (auto established = co_await await_established(client, path); !established) co_return established;
    }
    std::puts(formatted("{}/{} applied", kind, name).c_str());
  }
  co_return Result<>();
}

struct InstallSettings {
  kube::ConfigChoice cluster;
  bool print = false;
  std::vector<std::string> components;
  admission::Registration webhook;
};

Result<std::string> webhook_url(std::string_view text) {
  auto url = net::parse_url(text);
  if (!url) return fail(url.error());
  if (url->scheme != "https" || !url->query.empty() || url->authority.contains('@'))
    return fail("the API server takes only an https URL with no user name or query");
  if (url->path.size() <= 1) url->path = admission::webhook_path;
  return net::to_text(*url);
}

Result<std::vector<Json>> documents_of(const InstallSettings& settings) {
  const bool has_url = !settings.webhook.url.empty();
  const auto wants = [&](std::string_view component, bool by_default) {
    return settings.components.empty() ? by_default : std::ranges::contains(settings.components, component);
  };
  const admission::Reach& reach = settings.webhook.reach;
  const bool describes_webhook = !settings.webhook.ca.empty() || !reach.namespaces.empty() || !reach.excluded.empty();
  if (!has_url && (wants("arch", false) || describes_webhook))
    return fail("registering the webhook needs --webhook-url, where the API server can reach berth run");

  std::vector<Json> documents = wants("pools", true) ? definitions() : std::vector<Json>();
  if (!wants("arch", has_url)) return documents;
  if (settings.webhook.ca.empty()) {
    const Json space{
        {"apiVersion", "v1"}, {"kind", "Namespace"}, {"metadata", JsonObject{{"name", reach.own_namespace}}}};
    documents.push_back(space);
  }
  admission::Registration registration = settings.webhook;
  // The operator adds a key itself only where it keeps the caBundle too.
  if (!registration.ca.empty()) registration.url += "/" + admission::new_caller_key();
  JsonArray& webhooks =
      documents.emplace_back(admission::webhook_configuration(registration)).at("webhooks").as_array();
  if (wants("pools", true)) webhooks.push_back(admission::eviction_webhook(webhooks.front()));
  return documents;
}

ExitCode install(const InstallSettings& settings) {
  const auto documents = documents_of(settings);
  if (!documents) return complain(bad_usage, documents.error());
  if (settings.print) {
    for (const Json& document : *documents) print("---\n" + to_yaml(document));
    return success;
  }
  auto cluster = kube::load_config(settings.cluster);
  if (!cluster) return complain(bad_usage, cluster.error());

  kube::Client client(std::move(*cluster));
  const auto applied = net::run_until_done(apply_all(&client, *documents));
  return applied ? success : complain(failure, applied.error());
}

}  // namespace

Command install_command() {
  const auto settings = std::make_shared<InstallSettings>();
  Command command{.name = "install",
                  .summary = "Apply the CRDs, the priority classes and the eviction policy, and register the webhook",
                  .action = [settings] { return install(*settings); }};
  add_cluster_flags(command, &settings->cluster);
  command.add(toggle_flag("--print", "Print them as YAML instead", &settings->print));
  command.add(
      components_flag("What to install for; by default pools, and arch with --webhook-url", &settings->components));
  command.add({.names = "--webhook-url",
               .value_name = "URL",
               .help = "Register the architecture webhook of a berth run outside the cluster",
               .take = [settings](const std::string& text) {
                 return webhook_url(text).transform([&](std::string url) { settings->webhook.url = std::move(url); });
               }});
  command.add(certificates_flag("--webhook-ca", "Who signed the certificate in its --cert-dir", &settings->webhook.ca));
  add_reach_flags(command, &settings->webhook.reach);
  return command;
}

}  // namespace berth::cli
