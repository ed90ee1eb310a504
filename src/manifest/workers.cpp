#include "manifest/workers.hpp"

#include "base/text.hpp"
#include "manifest/placement.hpp"
#include "manifest/pod_edit.hpp"

namespace berth::manifest {
namespace {

JsonObject worker_labels(std::string_view pool) {
  return {{model::label::pool, pool}, {model::label::role, to_text(model::Role::worker)}};
}

}  // namespace

JsonObject worker_template(const model::PoolSpec& spec, std::string_view pool) {
  JsonObject metadata{{"labels", worker_labels(pool)}};
  JsonObject pod = JsonView(spec.runner_template)["spec"].object();
  const model::PlacementSpec& placement = spec.placement;
  apply_placement(pod, placement);
  // Only a pool that has room to hand over, or overflow to hold back, makes its workers wait for Berth.
  if (spec.workers->reserves || placement.holds_overflow())
    pod["schedulingGates"] = JsonArray(1, JsonObject{{"name", model::slot_gate}});
  object_at(metadata, "labels")[model::label::revision] = fingerprint(pod);
  JsonObject worker{{"metadata", std::move(metadata)}, {"spec", std::move(pod)}};
  label_with_claims(worker);
  return worker;
}

Json worker_deployment(const model::PoolSpec& spec, const Owner& owner, int replicas) {
  // A surge pod would go beyond the ceiling, and wait for ever on full nodes or buy a new one.
  const Json strategy{{"type", "RollingUpdate"}, {"rollingUpdate", {{"maxSurge", 0}, {"maxUnavailable", "25%"}}}};
  return {{"apiVersion", "apps/v1"},
          {"kind", "Deployment"},
          {"metadata",
           {{"name", owner.key.name},
            {"labels", worker_labels(owner.key.name)},
            {"ownerReferences", owner_references(owner)}}},
          {"spec",
           {{"replicas", replicas},
            {"paused", false},
            {"strategy", strategy},
            {"selector", JsonObject{{"matchLabels", worker_labels(owner.key.name)}}},
            {"template", worker_template(spec, owner.key.name)}}}};
}

std::string worker_selector(std::string_view pool) {
  return formatted("{}={},{}={}", model::label::pool, pool, model::label::role, to_text(model::Role::worker));
}

}  // namespace berth::manifest
