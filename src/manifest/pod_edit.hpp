#pragma once

#include "base/json.hpp"
#include "model/pod.hpp"

// Small edits to pods in JSON.
namespace berth::manifest {

/// JSON that is part of the program, so a mistake in it is a bug.
Json literal(std::string_view text);

/// Short enough for a label, and the same whatever the order of the keys.
std::string fingerprint(const Json& value);

JsonObject* find_named(JsonArray& list, std::string_view name);
/// Appends the item unless the list has one of its name: the user's wins.
void add_unless_named(JsonArray& list, const Json& item);
/// Appends the item, dropping any of its name: Berth's wins.
void set_named(JsonArray& list, const Json& item);
Json variable(std::string_view name, std::string_view value);

/// A node requirement: the label has one of these values.
Json one_of(std::string_view key, const std::vector<std::string>& values);

/// Makes the spec's required node affinity hold only where one of these terms does too. Terms are ORed, so appending
/// them would widen it: each is combined with each of the spec's own.
void require_any(JsonObject& spec, const JsonArray& terms);

/// The affinity with the node required by name in every term.
Json pinned(JsonView affinity, std::string_view node);

/// Sets the label and annotations of a protection, removing others with nulls if it is for a merge patch.
void set_protection(JsonObject& metadata, model::Protection protection, bool is_patch);

/// What the container mounts at that path, if anything.
JsonView mount_at(const JsonObject& container, std::string_view path);
/// Appends the mount unless the container has that volume already, or another at that path: the user's wins.
void add_mount(JsonObject& container, const Json& mount);

}  // namespace berth::manifest
