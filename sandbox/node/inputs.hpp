#pragma once

#include <set>

#include "base/json.hpp"

// What a container finds in its environment and its mounted files.
namespace berth::sandbox {

/// The decoded keys of Secrets and ConfigMaps, under "secrets/NAME" and "configmaps/NAME".
using Sources = std::map<std::string, StringMap, std::less<>>;

/// Those that the pod's environment and volumes name.
std::set<std::string> source_names(JsonView pod);
StringMap source_content(std::string_view source_name, JsonView object);

/// Fails while a volume lacks its source or one of its keys.
Result<> check_volumes(JsonView pod, const Sources& sources);
Result<StringMap> environment_of(JsonView pod, JsonView container, const Sources& sources);
Result<std::string> read_mounted_file(JsonView pod, JsonView container, std::string_view path, const Sources& sources);

/// Init containers first.
std::vector<JsonView> all_containers(JsonView pod);

}  // namespace berth::sandbox
