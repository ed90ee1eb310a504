#include "migration/import.hpp"

#include <algorithm>
#include <regex>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "manifest/templates.hpp"
#include "migration/arc_pod.hpp"
#include "migration/import_draft.hpp"

namespace berth::migration {
namespace {

using Names = std::vector<std::string>;

constexpr std::string_view name_characters = "abcdefghijklmnopqrstuvwxyz0123456789-.";

std::string object_name(std::string_view text) {
  std::string name = lowercase(text);
  std::ranges::replace_if(name, [](char letter) { return !name_characters.contains(letter); }, '-');
  return std::string(trim(name, "-."));
}

void import_names(ImportDraft& draft) {
  const ImportOptions& options = draft.options();
  for (const char* path : {"runnerScaleSetName", "namespaceOverride", "runnerGroup"}) {
    if (!is_blank(draft.value(path)) && draft.value(path).scalar().empty()) draft.refuse(path, "must be a string");
  }
  std::string& scale_set = draft.scale_set = draft.value("runnerScaleSetName").scalar();
  if (scale_set.empty()) scale_set = options.name;
  if (scale_set.empty()) draft.refuse("runnerScaleSetName", "is not set, so give the release's name with --name");
  const std::string space = draft.value("namespaceOverride").scalar();
  draft.key = {space.empty() ? options.space : space, object_name(options.name.empty() ? scale_set : options.name)};
  if (draft.key.space != object_name(draft.key.space) || draft.key.space.text().contains('.'))
    draft.refuse("namespaceOverride", "is not the name of a namespace");
  if (!options.space.empty() && options.space != draft.key.space)
    draft.warn("namespaceOverride", "wins over --namespace, as it does in Helm");

  draft.trace("metadata.name", options.name.empty() ? "runnerScaleSetName" : "--name");
  draft.trace("spec.github.url", "githubConfigUrl");
  const JsonView url = draft.value("githubConfigUrl");
  if (url.view().contains('@')) {
    draft.refuse("githubConfigUrl", "must not hold credentials");
  } else if (!is_blank(url)) {
    draft.set("spec.github.url", url.json().is_string() ? Json(trim(url.view())) : url.json());
  }
  draft.trace("spec.github.scaleSetName", "runnerScaleSetName");
  draft.set("spec.github.scaleSetName", Json(scale_set));
  draft.trace("spec.github.runnerGroup", "runnerGroup");
  if (const std::string group = draft.value("runnerGroup").scalar(); !group.empty())
    draft.set("spec.github.runnerGroup", Json(group));

  draft.carry("scaleSetLabels", "spec.github.labels");
  JsonArray labels;
  for (const Json& label : draft.value("scaleSetLabels").array()) {
    if (!std::ranges::contains(labels, label)) labels.push_back(label);
  }
  if (!labels.empty()) draft.set("spec.github.labels", labels);
}

/// What the chart demands of credentials that are written out.
std::string fault_of(const StringMap& data) {
  const Names app{"github_app_id", "github_app_installation_id", "github_app_private_key"};
  const auto has = [&](const std::string& key) { return data.contains(key); };
  if (has("github_token"))
    return std::ranges::any_of(app, has) ? "has both github_token and github_app_* keys; keep one kind" : "";
  return std::ranges::all_of(app, has) ? "" : "needs a Secret's name, or github_token, or " + join(app, ", ");
}

void import_vault(ImportDraft& draft) {
  const std::string path = "keyVault.azureKeyVault";
  if (draft.value("keyVault.type").view() != "azure_key_vault")
    return draft.refuse("keyVault.type", "must be azure_key_vault");
  draft.read_mapping("keyVault", {"type", "azureKeyVault", "proxy"});
  draft.read_mapping(path, {"url", "tenantId", "clientId", "certificatePath", "secretKey"});
  draft.carry(path + ".url", "spec.github.vault.url");
  draft.carry(path + ".tenantId", "spec.github.vault.azure.tenantId");
  draft.carry(path + ".clientId", "spec.github.vault.azure.clientId");
  const std::string secret = draft.value("githubConfigSecret").string();
  // The schema's own message would quote it, and it may be a token.
  if (secret.empty() || lowercase(secret) != object_name(secret)) {
    draft.refuse("githubConfigSecret", "must be the name of a secret in the vault");
  } else {
    draft.set("spec.github.vault.azure.secret", Json(secret));
  }
  draft.trace("spec.github.vault.azure.secret", "githubConfigSecret");
  const std::string login = draft.key.name + "-vault";
  draft.set("spec.github.vault.secretName", Json(login));
  draft.warn(path + ".certificatePath",
             formatted("is a file in ARC's pods; put it, as PEM, in the Secret {} under the key certificate", login));
  if (!is_blank(draft.value("keyVault.proxy")))
    draft.warn("keyVault.proxy", "is left out: Berth reaches a vault as the operator's own proxy variables say");
}

void import_credentials(ImportDraft& draft) {
  if (!draft.value("keyVault.type").view().empty()) return import_vault(draft);
  const std::string path = "githubConfigSecret";
  const JsonView given = draft.value(path);
  draft.trace("spec.github.secretName", path);
  std::string name = given.string();
  StringMap data = given.string_map();
  std::erase_if(data, [](const auto& entry) { return entry.second.empty(); });

  if (!name.empty()) {
    // The schema's own message would quote it, and it may be a token.
    if (name != object_name(name)) return draft.refuse(path, "must be a Secret's name, or a mapping of its keys");
  } else if (const std::string fault = fault_of(data); !fault.empty()) {
    return draft.refuse(path, fault);
  } else {
    name = draft.add_secret(path, "github", data);
  }
  if (!is_blank(draft.value("keyVault"))) draft.warn("keyVault", "has no type, so ARC ignores it too");
  draft.set("spec.github.secretName", Json(name));
}

void import_proxy_server(ImportDraft& draft, const std::string& scheme) {
  const std::string path = "proxy." + scheme;
  const std::string target = "spec.github." + path;
  if (!draft.read_mapping(path, {"url", "credentialSecretRef"})) return;
  draft.mapping(target);
  draft.carry(path + ".url", target + ".url");
  draft.carry(path + ".credentialSecretRef", target + ".secretName");

  const std::string url = draft.value(path + ".url").string();
  const std::size_t at = url.rfind('@');
  if (at == std::string::npos) return;
  const std::size_t start = url.find("://") < at ? url.find("://") + 3 : 0;
  draft.set(target + ".url", Json(url.substr(0, start) + url.substr(at + 1)));
  if (!is_blank(draft.value(path + ".credentialSecretRef")))
    return draft.warn(path + ".url", "its user and password are left out, since credentialSecretRef wins");
  const std::string login = url.substr(start, at - start);
  const std::size_t colon = std::min(login.find(':'), login.size());
  const StringMap data{{"username", percent_decode(login.substr(0, colon))},
                       {"password", percent_decode(login.substr(std::min(colon + 1, login.size())))}};
  draft.set(target + ".secretName", Json(draft.add_secret(path + ".url", scheme + "-proxy", data)));
}

void import_transport(ImportDraft& draft) {
  if (draft.read_mapping("proxy", {"http", "https", "noProxy"})) {
    for (const char* scheme : {"http", "https"}) import_proxy_server(draft, scheme);
    draft.carry("proxy.noProxy", "spec.github.proxy.noProxy");
  }
  if (!draft.read_mapping("githubServerTLS", {"certificateFrom", "runnerMountPath"})) return;
  const std::string source = "githubServerTLS.certificateFrom.configMapKeyRef";
  draft.read_mapping("githubServerTLS.certificateFrom", {"configMapKeyRef"});
  draft.read_mapping(source, {"name", "key"});
  draft.mapping("spec.github.caBundle");
  draft.carry(source + ".name", "spec.github.caBundle.configMapName");
  draft.carry(source + ".key", "spec.github.caBundle.key");
  draft.carry("githubServerTLS.runnerMountPath", "spec.github.caBundle.runnerMountPath");
}

bool runs_shell(JsonView holder) {
  const auto has_script = [](const std::string& word) {
    return word.starts_with('-') && word.ends_with('c') && word.size() < 6;
  };
  return std::ranges::any_of(holder["command"].strings(), has_script) ||
         std::ranges::any_of(holder["args"].strings(), has_script);
}

/// Flux, Argo CD, Terraform and envsubst fill these in before Helm sees them. A shell's script has its own.
void name_variables(ImportDraft& draft, JsonView value, const std::string& path) {
  static const std::regex variable(R"(\$\{([A-Za-z_][\w.]{0,60})[}:=-])");
  const std::string_view text = value.view();
  if (std::cmatch match; std::regex_search(text.begin(), text.end(), match, variable))
    draft.warn(
        path,
        formatted("holds ${{{}}}, which nothing has filled in; pass the input through `flux envsubst` or the like",
                  match.str(1)));
  std::size_t index = 0;
  for (const Json& item : value.array()) name_variables(draft, item, formatted("{}[{}]", path, index++));
  for (const auto& [key, member] : value.object()) {
    if ((key == "command" || key == "args") && runs_shell(value)) continue;
    name_variables(draft, member, formatted("{}{}{}", path, path.empty() ? "" : ".", printable(key, 80)));
  }
}

void name_the_rest(ImportDraft& draft) {
  const std::vector<std::pair<std::string, std::string>> reasons{
      {"listenerMetrics", "Berth serves its metrics itself, with fixed labels and buckets"},
      {"controllerServiceAccount", "the operator's rights come from Berth's own chart"},
      {"nameOverride", "it names nothing that Berth makes"}};
  Names known{"githubConfigUrl",    "githubConfigSecret",
              "runnerScaleSetName", "runnerGroup",
              "scaleSetLabels",     "minRunners",
              "maxRunners",         "template",
              "containerMode",      "proxy",
              "githubServerTLS",    "keyVault",
              "listenerTemplate",   "labels",
              "annotations",        "resourceMeta",
              "namespaceOverride",  "global"};
  for (const auto& [key, reason] : reasons) {
    known.push_back(key);
    if (!is_blank(draft.value(key))) draft.warn(key, "is left out: " + reason);
  }
  draft.read_mapping("", known);
}

/// Such a value would not be expanded if it came from a Secret.
bool refers_to_variable(std::string_view value) {
  const std::size_t start = value.find("$(");
  if (start == std::string_view::npos) return false;
  const std::size_t end = value.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_", start + 2);
  return end != std::string_view::npos && end > start + 2 && value[end] == ')';
}

/// A password before a host, or in an HTTP address any user name, since a token can stand there alone.
bool has_login(std::string_view value) {
  const std::size_t scheme = value.find("://");
  const std::string_view rest = value.substr(scheme == std::string_view::npos ? 0 : scheme + 3);
  const std::string_view authority = rest.substr(0, rest.find('/'));
  if (!authority.contains('@') || authority.contains(' ') || authority.contains("@sha256:")) return false;
  return authority.find(':') < authority.find('@') || (scheme != std::string_view::npos && value.starts_with("http"));
}

/// A guess, from a variable's name or from an address with a login.
bool is_credential(std::string_view name, std::string_view value) {
  // A key in base64 can start with a slash too, but has capitals.
  const bool is_path = value.starts_with('/') && lowercase(value) == value;
  if (value.empty() || is_path || refers_to_variable(value) || value == "true" || value == "false") return false;
  if (has_login(value)) return true;
  constexpr std::array endings{"token",      "password",    "secret",     "_pat",   "api_key",
                               "access_key", "private_key", "secret_key", "passwd", "auth_config"};
  return std::ranges::any_of(endings,
                             [lower = lowercase(name)](const char* ending) { return lower.ends_with(ending); });
}

/// Moves credentials that a template's variables spell out to a Secret.
void hide_variables(ImportDraft& draft, JsonObject& pod, std::string_view side) {
  const std::string suffix = formatted("{}-env", side);
  StringMap data;
  for (const char* list : {"initContainers", "containers"}) {
    for (Json& container : array_at(object_at(pod, "spec"), list)) {
      const std::string owner = object_name(JsonView(container)["name"].view());
      for (Json& item : array_at(container.as_object(), "env")) {
        const std::string name = JsonView(item)["name"].string();
        if (!is_credential(name, JsonView(item)["value"].view())) continue;
        const std::string key = formatted("{}.{}", owner, name);
        data[key] = JsonView(item)["value"].string();
        item.as_object().erase("value");
        object_at(item.as_object(), "valueFrom")["secretKeyRef"] = {
            {"name", formatted("{}-{}", draft.key.name, suffix)}, {"key", key}};
      }
    }
  }
  if (!data.empty()) draft.add_secret("template", suffix, data);
}

void check_requests(ImportDraft& draft, const JsonObject& pod, std::string_view container, const std::string& path) {
  const Json given = pod;
  if (!JsonView(given)["spec"]["containers"].find("name", container)) {
    draft.warn(path, formatted("the container {} is not described, so it gets Berth's 1 CPU and 2Gi", container));
  } else if (manifest::lacks_requests(given)) {
    draft.warn(
        path,
        formatted(
            "the container {} requests nothing, so it gets a LimitRange's defaults, or else Berth's 1 CPU and 2Gi",
            container));
  }
}

}  // namespace

void merge_values(JsonObject& base, const JsonObject& over) {
  for (const auto& [key, value] : over) {
    if (value.is_null()) {
      base.erase(key);
    } else if (value.is_object()) {
      merge_values(object_at(base, key), value.get_object());
    } else {
      base[key] = value;
    }
  }
}

Imported import_values(const JsonObject& values, const ImportOptions& options) {
  ImportDraft draft(values, &options);
  const Json name(options.name);
  name_variables(draft, name, "--name");
  name_variables(draft, draft.value(""), "");
  import_names(draft);
  import_credentials(draft);
  import_transport(draft);
  draft.carry("minRunners", "spec.minRunners");
  draft.carry("maxRunners", "spec.maxRunners");
  import_pods(draft);
  import_listener(draft);
  import_objects(draft);
  name_the_rest(draft);
  hide_variables(draft, draft.runner, "runner");
  hide_variables(draft, draft.workflow, "workflow");
  check_requests(draft, draft.runner, model::runner_container, "template");
  if (draft.has_workflow_pods()) check_requests(draft, draft.workflow, model::job_container, "containerMode");
  if (draft.result.errors.empty()) {
    const model::Key scale_set{draft.key.space.empty() ? Name("default") : draft.key.space, draft.scale_set};
    const std::string account = options.account.value_or(arc_account(draft.value(""), draft.scale_set));
    draft.result.arc_pod = arc_pod(draft.value(""), scale_set, account, sample_runner);
  }
  return std::move(draft).finish();
}

}  // namespace berth::migration
