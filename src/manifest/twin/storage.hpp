#pragma once

#include "model/shape.hpp"

// Where a pod's volumes let it run.
namespace berth::manifest {

/// What the cluster says of the volumes that a pool's pods name. What Berth may not read is missing.
struct Storage {
  struct Claim {
    std::vector<std::string> access_modes;
    /// The nodes that its volume can be used on. Empty for all.
    JsonArray terms;
  };

  std::map<std::string, Claim> claims;
  /// By StorageClass: the nodes that it makes volumes for.
  std::map<std::string, JsonArray> classes;
  std::string default_class;
};

Json to_record(const Storage& storage);
Storage read_storage_record(JsonView record);

/// Labels the pod with the claims that it names, so that a placeholder can keep to the node on which one is in use.
void label_with_claims(JsonObject& pod);

/// The outline, with each ephemeral volume's class named, and with affinity for the limits that the scheduler would
/// not apply to a placeholder.
Json with_storage_rules(JsonView outline, const Storage& storage);

/// The pod's shape, kept to the nodes that its claims' volumes can be used on.
model::PodShape shape_with_claims(JsonView outline, const Storage& storage);

/// What the claims that the pod names allow at most.
model::SlotShape::Sharing sharing_of(JsonView pod, const Storage& storage);

/// Whether pods on different nodes can mount this volume of a pod's.
bool spans_nodes(JsonView volume, const Storage& storage);

}  // namespace berth::manifest
