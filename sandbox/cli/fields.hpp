#pragma once

#include "base/json.hpp"
#include "base/time.hpp"

namespace berth::sandbox {

enum class FieldType { text, boolean, number, count, duration, quantity, texts, map, any };

/// One field that a control request may carry.
struct Field {
  std::string_view name;
  FieldType type = FieldType::text;
  bool required = false;
};

inline constexpr std::int64_t max_field_number = 100'000;

/// Names the first field that is unknown, missing or of the wrong type.
Result<> check_fields(const Json& body, const std::vector<Field>& fields);

/// Of a field that has passed the check.
Duration duration_in(JsonView field, Duration fallback);

}  // namespace berth::sandbox
