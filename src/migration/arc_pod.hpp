#pragma once

#include "base/json.hpp"
#include "model/names.hpp"

// What ARC 0.14 makes of a release's values, on Kubernetes 1.29 or later.
namespace berth::migration {

/// The service account that the chart makes for a template that names none.
std::string arc_account(JsonView values, std::string_view scale_set);

/// {metadata, spec} of the runner `name`. Hashes and versions stand as words in capitals.
Json arc_pod(JsonView values, const model::Key& scale_set, std::string_view account, std::string_view name);

}  // namespace berth::migration
