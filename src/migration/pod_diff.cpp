#include "migration/pod_diff.hpp"

#include <algorithm>
#include <regex>
#include <set>

#include "base/text.hpp"
#include "manifest/blueprint.hpp"
#include "manifest/defaults.hpp"
#include "migration/import_draft.hpp"

namespace berth::migration {
namespace {

/// The first whose pattern is found in a path gives its reason. A path ends in + if only Berth's pod has the field, in
/// - if only ARC's has it, and else in ~.
constexpr auto reasons = std::to_array<std::pair<const char*, std::string_view>>({
    {R"(^metadata\.(labels|annotations)\.berth\.dev/(hook|workflow))",
     "The hooks read the workflow pod's template from here."},
    {R"(^metadata\.(labels|annotations)\.berth\.dev/)", "Berth knows its pods by these."},
    {R"(^metadata\.annotations\.(karpenter\.sh|cluster-autoscaler\.kubernetes\.io)/.*[+~]$)",
     "No autoscaler may remove the node of a running job."},
    {R"(^metadata\.labels\.app\.kubernetes\.io/version~)", "It is Berth's version."},
    {R"(^metadata\.labels\.actions\.github\.com/.*~)", "It is made fit for a label in another way."},
    {R"(^metadata\.(labels|annotations)\.(actions\.github\.com/|app\.kubernetes\.io/|.*helm\.sh/|.*fluxcd\.io/|argocd\.|pod-template-hash).*-$)",
     "These belong to ARC or its installer. A selector of yours that uses one has to change."},
    {R"(^metadata\.finalizers\+)", "The pod stays until its runner is deregistered."},
    {R"(^spec\.serviceAccountName[+~])", "The release's account goes with the release; see the warning."},
    {R"(^spec\.restartPolicy[+~])", "A pod serves one job."},
    {R"(^spec\.(nodeName-|affinity))", "A node's name would bypass the scheduler, so it becomes an affinity."},
    {R"(^spec\.nodeSelector\.kubernetes\.io/os\+)", "A template that names no system stays off nodes of another."},
    {R"(^spec\.(nodeSelector\.node-fleet\+|tolerations))",
     "A job's pod must not tolerate an autoscaler's taints; and the fork's fleet becomes a selector with tolerations."},
    {R"(^spec\.securityContext\.fsGroup\+|^spec\.volumes\[work\]\.ephemeral.*\+)",
     "With no claim given, Berth makes one that the runner can write."},
    {R"(EXTRA_USER_AGENT\]~)", "It tells GitHub who started the runner."},
    {R"(^spec\.containers\[runner\]\.env\[(https?|no)_proxy\][+~])",
     "The proxies come from the runner's own Secret, unless the template sets them."},
    {R"(^spec\.initContainers\[dind\]\.(env\[(https?|no)_proxy|volumeMounts\[/etc/ssl).*\+|^spec\.volumes\[github-server-tls-cert\])",
     "The Docker daemon gets the proxies and the certificates too."},
    {R"(berth-hook-template|/etc/berth/hook|HOOK_TEMPLATE\][+~])",
     "Berth gives the hooks the workflow pod's template, so that it goes to its room."},
    {R"(USE_KUBE_SCHEDULER\][+~])", "The workflow pod must pass the scheduler to be handed its room."},
    {R"(REQUIRE_JOB_CONTAINER\]\+)", "It is written out, as Berth's default is true."},
    {R"(ACTIONS_RUNNER_(IMAGE|CLAIM_NAME|POD_NAME)\]\+)", "The hooks need it."},
    {R"(^spec\.initContainers\[init-dind-externals\]\.resources.*\+)",
     "It asks for what the runner does, to pass a quota."},
    {R"(\.resources\.requests\.(cpu|memory)\+)",
     "A slot needs a size: that of a LimitRange, of the fork's settings, or Berth's default."},
    {R"(^spec\.containers\[runner\]\.(command|image)\+)", "With none given, Berth starts the official runner."},
    {R"(^spec\.(containers\[dind\]-|initContainers\[dind\]\+))",
     "The Docker daemon runs as a native sidecar, and so ends with the runner."},
    {R"(^spec\.(volumes\[.*\]|containers\[runner\]\.volumeMounts\[.*\])-)",
     "It held the hook template, which is now in the pool."},
});

constexpr std::string_view moved_credential = "It looks like a credential, and comes from a Secret now.";

std::string_view reason_for(const PodDifference& difference) {
  const std::string path =
      printable(difference.path) + (difference.arc.is_null() ? '+' : (difference.berth.is_null() ? '-' : '~'));
  const auto* found = std::ranges::find_if(
      reasons, [&](const auto& entry) { return std::regex_search(path, std::regex(entry.first)); });
  return found == reasons.end() ? std::string_view() : found->second;
}

/// The field by which the items of a list are known, if they have one.
std::string_view key_of_items(std::string_view path) {
  if (path.ends_with(".volumeMounts")) return "mountPath";
  const bool is_named = path.ends_with("ontainers") || path.ends_with(".env") || path.ends_with(".volumes");
  return is_named ? "name" : "";
}

JsonObject by_key(JsonView list, std::string_view key) {
  JsonObject items;
  for (const Json& item : list.array()) items[JsonView(item)[key].scalar()] = item;
  return items;
}

bool is_unset(JsonView value, std::string_view path) {
  return is_blank(value) || (path.ends_with(".initialDelaySeconds") && value.integer() == 0);
}

void compare(JsonView arc, JsonView berth, const std::string& path, std::vector<PodDifference>& found) {
  if (arc.json() == berth.json() || (is_unset(arc, path) && is_unset(berth, path))) return;
  const std::string_view key = key_of_items(path);
  const bool is_item = path.ends_with(']');
  const bool is_variable = is_item && path.substr(0, path.rfind('[')).ends_with(".env");
  if (is_variable && arc["value"] && berth["valueFrom"]["secretKeyRef"])
    return found.push_back({path, "(not shown)", berth["valueFrom"].json(), moved_credential});
  if (is_variable) {
    const auto value_of = [](JsonView item) {
      return item["valueFrom"] ? item["valueFrom"].json() : item["value"].json();
    };
    return found.push_back({path, value_of(arc), value_of(berth)});
  }
  const bool has_parts = !key.empty() || arc.json().is_object() || berth.json().is_object();
  if (!has_parts || (is_item && (!arc || !berth))) {
    // A whole container could hold a credential.
    const auto shown = [&](JsonView it) { return is_item && it["image"] ? Json("(a container)") : it.json(); };
    return found.push_back({path, shown(arc), shown(berth)});
  }
  const Json left = key.empty() ? arc.object() : by_key(arc, key);
  const Json right = key.empty() ? berth.object() : by_key(berth, key);
  std::set<std::string> names;
  for (const Json* side : {&left, &right}) {
    for (const auto& entry : side->get_object()) names.emplace(entry.key());
  }
  for (const std::string& name : names) {
    const std::string inner =
        !key.empty() ? formatted("{}[{}]", path, name) : (path.empty() ? name : formatted("{}.{}", path, name));
    compare(JsonView(left)[name], JsonView(right)[name], inner, found);
  }
}

}  // namespace

std::vector<PodDifference> differences(JsonView arc, JsonView berth) {
  std::vector<PodDifference> found;
  compare(arc, berth, "", found);
  for (PodDifference& difference : found) {
    if (difference.reason.empty()) difference.reason = reason_for(difference);
  }
  return found;
}

std::vector<PodDifference> compare_runners(const Imported& imported) {
  const JsonView pool = imported.objects.back();
  const manifest::Owner owner{
      .key = {pool["metadata"]["namespace"].string("default"), pool["metadata"]["name"].string()},
      .labels = pool["metadata"]["labels"].string_map()};
  model::PoolSpec spec = model::decode_pool_spec(pool).spec;
  manifest::settle_start(spec, {});
  const plan::NewPod runner{
      .name = std::string(sample_runner), .role = model::Role::runner, .protection = model::Protection::full};
  JsonObject pod = manifest::make_pod(manifest::draw_blueprint(spec, owner, {}), owner, runner, "HASH").as_object();
  for (const char* key : {"apiVersion", "kind"}) pod.erase(key);
  for (const char* key : {"name", "ownerReferences"}) object_at(pod, "metadata").erase(key);
  const Json berths = std::move(pod);
  return differences(imported.arc_pod, berths);
}

}  // namespace berth::migration
