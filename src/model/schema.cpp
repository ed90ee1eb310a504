#include "model/schema.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <regex>
#include <set>

#include "base/text.hpp"

namespace berth::model {
namespace {

/// std::regex recurses for each character. No field that has a pattern is this long.
constexpr std::size_t max_matched_bytes = 2048;

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::ranges::iota(row, 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t index = 1; index <= to.size(); ++index) {
      const std::size_t replaced = diagonal + (letter == to[index - 1] ? 0 : 1);
      diagonal = std::exchange(row[index], std::min({replaced, row[index] + 1, row[index - 1] + 1}));
    }
  }
  return row.back();
}

std::string quoted(JsonView value) {
  if (value.json().is_structured()) return value.json().is_array() ? "a list" : "a mapping";
  return printable(value.json().is_number() ? value.scalar() : berth::to_text(value.json()), 60);
}

/// What the value should have been, if it is of the wrong type.
std::string_view wanted_type(JsonView schema, const Json& value) {
  const std::string_view type = schema["type"].view();
  const bool is_whole = value.is_number() && std::trunc(JsonView(value).number()) == JsonView(value).number();
  if (schema["x-kubernetes-int-or-string"]) return is_whole || value.is_string() ? "" : "a whole number or a string";
  if (type == "object") return value.is_object() ? "" : "a mapping";
  if (type == "array") return value.is_array() ? "" : "a list";
  if (type == "string") return value.is_string() ? "" : (value.is_structured() ? "a string" : "a string, in quotes");
  if (type == "boolean") return value.is_bool() ? "" : "true or false";
  if (type == "integer") return is_whole ? "" : "a whole number";
  return type != "number" || value.is_number() ? "" : "a number";
}

class Checker {
 public:
  std::vector<FieldError> errors;

  void check(JsonView schema, JsonView value, const std::string& path) {
    if (!schema) return;  // an item of a list that is kept as it is
    if (const std::string_view wanted = wanted_type(schema, value.json()); !wanted.empty()) {
      errors.push_back({path, formatted("must be {}, not {}", wanted, quoted(value))});
    } else if (value.json().is_object()) {
      check_object(schema, value, path);
    } else if (value.json().is_array()) {
      check_list(schema, value, path);
    } else if (const auto detail = value.json().is_string() ? check_text(schema, value) : check_number(schema, value)) {
      errors.push_back({path, *detail});
    }
  }

 private:
  static std::optional<std::string> check_number(JsonView schema, JsonView value) {
    if (!value.json().is_number()) return std::nullopt;
    const double number = value.number();
    const JsonView least = schema["minimum"];
    const JsonView most = schema["maximum"];
    if (least && schema["exclusiveMinimum"] && number <= least.number()) return "must be more than " + least.scalar();
    if (least && number < least.number()) return "must be at least " + least.scalar();
    if (most && schema["exclusiveMaximum"] && number >= most.number()) return "must be less than " + most.scalar();
    if (most && number > most.number()) return "must be at most " + most.scalar();
    if (schema["format"].view() == "int32" && number > std::numeric_limits<int>::max()) return "is too large";
    return std::nullopt;
  }

  static std::optional<std::string> check_text(JsonView schema, JsonView value) {
    const std::string text = value.string();
    const auto length =
        std::ranges::count_if(text, [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; });
    if (length < schema["minLength"].integer()) return "must not be empty";
    if (length > schema["maxLength"].integer(length))
      return formatted("is longer than {} characters", schema["maxLength"].integer());
    if (const auto words = schema["enum"].strings(); !words.empty() && !std::ranges::contains(words, text))
      return formatted("{} is not one of {}{}", quoted(value), join(words, ", "), suggestion(text, words));
    const JsonView pattern = schema["pattern"];
    if (!pattern || (text.size() <= max_matched_bytes && std::regex_search(text, std::regex(pattern.string()))))
      return std::nullopt;
    // Only quantities may be a string or a number.
    if (!schema["type"]) return formatted("{} is not a quantity such as 500m, 2 or 4Gi", quoted(value));
    return formatted("{} does not match {}", quoted(value), pattern.view());
  }

  void check_list(JsonView schema, JsonView value, const std::string& path) {
    const JsonArray& items = value.array();
    if (std::ssize(items) > schema["maxItems"].integer(std::ssize(items)))
      errors.push_back({path, formatted("has more than {} items", schema["maxItems"].integer())});
    if (std::ssize(items) < schema["minItems"].integer()) errors.push_back({path, "must not be empty"});
    const std::string_view list_type = schema["x-kubernetes-list-type"].view();
    std::set<std::string> seen;
    for (std::size_t index = 0; index < items.size(); ++index) {
      const JsonView item(items[index]);
      const std::string item_path = formatted("{}[{}]", path, index);
      check(schema["items"], item, item_path);
      const JsonView identity = list_type == "map" ? item[schema["x-kubernetes-list-map-keys"].strings().at(0)] : item;
      if ((list_type == "map" || list_type == "set") && identity &&
          !seen.insert(berth::to_text(identity.json())).second)
        errors.push_back({item_path, formatted("{} is there twice", quoted(identity))});
    }
  }

  void check_object(JsonView schema, JsonView value, const std::string& path) {
    const auto path_of = [&](std::string_view key) {
      return formatted("{}{}{}", path, path.empty() ? "" : ".", key.empty() ? "\"\"" : printable(key, 80));
    };
    std::vector<std::string> known;
    for (const auto& property : schema["properties"].object()) known.emplace_back(property.key());
    for (const std::string& key : schema["required"].strings()) {
      if (!value[key]) errors.push_back({path_of(key), "is required"});
    }
    if (std::ssize(value.object()) > schema["maxProperties"].integer(std::ssize(value.object())))
      errors.push_back({path, formatted("has more than {} entries", schema["maxProperties"].integer())});
    for (const auto& [key, member] : value.object()) {
      const JsonView own = schema["properties"][key];
      const JsonView rule = own ? own : schema["additionalProperties"];
      // The API server drops nulls, takes no status with a spec, and knows metadata by itself.
      if (path.empty() && key == "status") continue;
      if (rule && !member.is_null()) check(rule, member, path_of(key));
      if (!rule && !schema["x-kubernetes-preserve-unknown-fields"] && path != "metadata")
        errors.push_back({path_of(key), "is not a known field" + suggestion(key, known)});
    }
  }
};

}  // namespace

std::vector<FieldError> check_schema(JsonView schema, JsonView object) {
  Checker checker;
  checker.check(schema, object, "");
  return std::move(checker.errors);
}

std::string suggestion(std::string_view word, const std::vector<std::string>& known) {
  const std::string typed = lowercase(word.substr(0, 80));
  const auto distance = [&](const std::string& candidate) {
    const std::string name = lowercase(candidate);
    const bool is_part = std::min(typed.size(), name.size()) >= 3 && (name.contains(typed) || typed.contains(name));
    return std::min(edit_distance(typed, name), is_part ? std::size_t{2} : std::string::npos);
  };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  if (nearest == known.end() || distance(*nearest) > std::max<std::size_t>(2, typed.size() / 2)) return {};
  return formatted("; did you mean {}?", *nearest);
}

}  // namespace berth::model
