#pragma once

#include "model/schema.hpp"

namespace berth::cli {

/// Every mistake in one object, a field at most once. Berth's own kinds are held to their CRDs. Of nodes and pods only
/// what sizing reads is checked, and other kinds pass.
std::vector<model::FieldError> check_object(std::string_view kind, JsonView object);

}  // namespace berth::cli
