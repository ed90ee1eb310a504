#include "sandbox/cli/fields.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace berth::sandbox {
namespace {

/// What the value should have been, if it is not.
std::string unmet_expectation(JsonView value, FieldType type) {
  const auto unless = [](bool fine, const std::string& expected) { return fine ? "" : expected; };
  const auto in_range = [&](std::int64_t least) {
    return unless(value.integer(-1) >= least && value.integer() <= max_field_number,
                  formatted("a whole number from {} to {}", least, max_field_number));
  };
  switch (type) {
    case FieldType::text:
      return unless(value.json().is_string(), "a string");
    case FieldType::boolean:
      return unless(value.json().is_bool(), "true or false");
    case FieldType::number:
      return in_range(0);
    case FieldType::count:
      return in_range(1);
    case FieldType::duration:
      return unless(parse_duration(value.view()).value_or(-1s) >= 0s, "a duration such as 500ms or 2m");
    case FieldType::quantity:
      return unless(value.json().is_string() || value.json().is_number(), "a quantity");
    case FieldType::texts:
      return unless(value.json().is_array() && !std::ranges::contains(value.strings(), ""),
                    "a list of non-empty strings");
    case FieldType::map:
      return unless(value.json().is_object(), "an object");
    case FieldType::any:
      break;
  }
  return {};
}

}  // namespace

Result<> check_fields(const Json& body, const std::vector<Field>& fields) {
  for (const auto& member : JsonView(body).object()) {
    if (!std::ranges::contains(fields, std::string_view(member.key()), &Field::name)) {
      return fail(formatted("unknown field \"{}\"", printable(member.key(), 60)));
    }
  }
  for (const Field& field : fields) {
    const JsonView value = JsonView(body)[field.name];
    if (!value && field.required) return fail(formatted("{} is required", field.name));
    if (const std::string expected = value ? unmet_expectation(value, field.type) : ""; !expected.empty()) {
      return fail(formatted("{} must be {}, not {}", field.name, expected, printable(to_text(value.json()), 60)));
    }
  }
  return {};
}

Duration duration_in(JsonView field, Duration fallback) {
  return parse_duration(field.view()).value_or(fallback);
}

}  // namespace berth::sandbox
