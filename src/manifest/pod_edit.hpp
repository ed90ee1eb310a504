#pragma once

#include "base/json.hpp"
#include "model/pod.hpp"

// Small edits to pods in JSON.
namespace berth::manifest {

/// JSON that is part of the program, so a mistake in it is a bug.
Json literal(std::string_view text);

JsonObject* find_named(JsonArray& list, std::string_view name);
/// Appends the item unless the list has one of its name: the user's wins.
void add_unless_named(JsonArray& list, const Json& item);
/// Appends the item, dropping any of its name: Berth's wins.
void set_named(JsonArray& list, const Json& item);
Json variable(std::string_view name, std::string_view value);

/// The affinity with the node required by name in every term. Terms are ORed, so a term of its own would widen it.
Json pinned(JsonView affinity, std::string_view node);

/// Sets the label and annotations of a protection, removing others with nulls if it is for a merge patch.
void set_protection(JsonObject& metadata, model::Protection protection, bool is_patch);

/// Lets a pod of a running job onto a node that a drain or an autoscaler closed after the job began.
void tolerate_cordon(JsonObject& spec);

}  // namespace berth::manifest
