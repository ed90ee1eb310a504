#pragma once

#include "base/json.hpp"
#include "model/node.hpp"

// An autoscaler removes a node without waiting for a pod that tolerates its taint, and Kubernetes cannot say "every
// taint but that one". So a job's pod gets, in place of a blanket toleration, those of the node that it is pinned to.

namespace berth::manifest {

/// Drops the tolerations that name an autoscaler's taint.
void drop_removal_tolerations(JsonObject& spec);

/// Leaves of a toleration of every taint only the effects other than NoSchedule. True if there was one.
bool narrow_blanket_toleration(JsonObject& spec);

/// Tolerates each NoSchedule taint that the node has, but for an autoscaler's.
void tolerate_taints_of(JsonObject& spec, const model::Node& node);

/// Lets a pod of a running job onto a node that was cordoned after the job began.
void tolerate_cordon(JsonObject& spec);

/// The last resort for a pod that is pinned to a node which an autoscaler has tainted since.
void tolerate_removal(JsonObject& spec);

}  // namespace berth::manifest
