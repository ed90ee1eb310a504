#pragma once

#include "model/field_reader.hpp"

namespace berth::model {

/// Checks an object against a CRD's structural schema as the API server does with strict field validation, and lists
/// every mistake. The CEL rules are not evaluated: the decoders hold the same ones.
std::vector<FieldError> check_schema(JsonView schema, JsonView object);

/// "; did you mean spare?", or nothing if no known word is near.
std::string suggestion(std::string_view word, const std::vector<std::string>& known);

}  // namespace berth::model
