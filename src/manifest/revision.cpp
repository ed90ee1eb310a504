#include "manifest/revision.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "manifest/pod_edit.hpp"
#include "manifest/templates.hpp"
#include "manifest/twin/outline.hpp"
#include "manifest/twin/twin.hpp"

namespace berth::manifest {
namespace {

using Layout = model::SlotShape::Layout;

Json side_record(const Admitted::Side& side) {
  return {{"outline", side.outline}, {"witness", side.witness}, {"recipe", side.recipe}};
}

int recipe_in(JsonView number) {
  return static_cast<int>(std::clamp<std::int64_t>(number.integer(), 0, Recipe::count_for_scouts - 1));
}

Admitted::Side read_side(JsonView record) {
  const auto outline = [](JsonView pod) { return pod ? outline_of(pod) : Json(); };
  return {outline(record["outline"]), outline(record["witness"]), recipe_in(record["recipe"])};
}

}  // namespace

std::string revision_name(const Blueprint& blueprint, std::string_view pool) {
  return formatted("{}-{}", account_name(pool),
                   fingerprint({blueprint.shape.id.text(), blueprint.revision, blueprint.runner_placeholder,
                                blueprint.workflow_placeholder, blueprint.scout}));
}

Json stored_revision(const Blueprint& blueprint, const Owner& owner, std::int64_t generation) {
  const JsonObject data{{"shape", blueprint.shape.id.text()},
                        {"revision", blueprint.revision},
                        {"workflowPods", blueprint.shape.workflow_pods},
                        {"workFolder", blueprint.work_folder},
                        {"proxyVariables", to_json(blueprint.proxy_variables)},
                        {"daemon", blueprint.daemon},
                        {"runner", blueprint.runner},
                        {"workflow", blueprint.workflow_sample},
                        {"runnerPlaceholder", blueprint.runner_placeholder},
                        {"workflowPlaceholder", blueprint.workflow_placeholder},
                        {"scout", blueprint.scout},
                        {"draft", blueprint.draft_id},
                        {"scoutRecipe", blueprint.admitted.scout_recipe},
                        {"storage", to_record(blueprint.admitted.storage)},
                        {"admittedRunner", side_record(blueprint.admitted.runner)},
                        {"admittedWorkflow", side_record(blueprint.admitted.workflow)}};
  // Only the account, which outlasts the pool's last runner.
  const JsonArray owners(1, owner_references(owner).back());
  return {{"apiVersion", "apps/v1"},
          {"kind", "ControllerRevision"},
          {"metadata",
           {{"name", revision_name(blueprint, owner.key.name)},
            {"labels", JsonObject{{model::label::pool, owner.key.name}}},
            {"ownerReferences", owners}}},
          {"revision", generation},
          {"data", data}};
}

std::optional<Blueprint> read_revision(JsonView object) {
  const JsonView data = object["data"];
  const std::int64_t workflow_pods = data["workflowPods"].integer(-1);
  const auto is_pod = [](JsonView pod) { return !pod["spec"]["containers"].array().empty(); };
  const bool has_runner =
      data["runner"]["spec"]["containers"].find("name", model::runner_container) && is_pod(data["runnerPlaceholder"]);
  if (data["shape"].view().empty() || !has_runner || workflow_pods < 0 || workflow_pods > 2 ||
      (workflow_pods > 0 && !is_pod(data["workflowPlaceholder"])))
    return std::nullopt;
  Blueprint blueprint{.shape = {.id = data["shape"].string(), .workflow_pods = static_cast<int>(workflow_pods)},
                      .draft_id = data["draft"].string(),
                      .revision = data["revision"].string(),
                      .work_folder = data["workFolder"].string(),
                      .proxy_variables = data["proxyVariables"].strings(),
                      .daemon = data["daemon"].string(),
                      .runner = data["runner"].json(),
                      .workflow_sample = data["workflow"].json(),
                      .runner_placeholder = data["runnerPlaceholder"].json(),
                      .workflow_placeholder = data["workflowPlaceholder"].json(),
                      .scout = data["scout"].json(),
                      .admitted = {read_side(data["admittedRunner"]), read_side(data["admittedWorkflow"]),
                                   recipe_in(data["scoutRecipe"]), read_storage_record(data["storage"])}};
  if (workflow_pods > 0) blueprint.shape.layout = data["scout"] ? Layout::one_node : Layout::two_nodes;
  measure_pods(blueprint);
  return blueprint;
}

}  // namespace berth::manifest
