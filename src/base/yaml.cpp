#include "base/yaml.hpp"

#include <charconv>
#include <set>

#include <yaml-cpp/yaml.h>

#include "base/text.hpp"

namespace berth {
namespace {

Json typed_scalar(const YAML::Node& node) {
  static const std::set<std::string> truths{"true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON"};
  static const std::set<std::string> falsehoods{"false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF"};
  const std::string_view text = node.Scalar();
  if (node.Tag() != "?") return Json(text);  // quoted or tagged
  if (truths.contains(node.Scalar())) return true;
  if (falsehoods.contains(node.Scalar())) return false;
  if (const auto integer = parse_integer(text)) return *integer;
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  const bool numeric = error == std::errc{} && end == text.end() && text.find_first_of("nN") == std::string_view::npos;
  return numeric ? Json(number) : Json(text);
}

class Converter {
 public:
  Json convert(const YAML::Node& node, std::size_t depth) {
    if (depth > max_json_depth) throw YAML::Exception(node.Mark(), formatted("nested over {} deep", max_json_depth));
    if (++values_ > max_yaml_values) {
      throw YAML::Exception(node.Mark(), formatted("expands to over {} values", max_yaml_values));
    }
    if (node.IsScalar()) return typed_scalar(node);
    if (node.IsMap()) return convert_map(node, depth);
    if (!node.IsSequence()) return nullptr;
    JsonArray array;
    for (const YAML::Node& element : node) array.push_back(convert(element, depth + 1));
    return array;
  }

 private:
  JsonObject convert_map(const YAML::Node& node, std::size_t depth) {
    JsonObject object;
    for (const auto& entry : node) {
      Json value = convert(entry.second, depth + 1);
      if (entry.first.Scalar() != "<<") {
        object[entry.first.Scalar()] = std::move(value);
        continue;
      }
      // Merged keys never replace ones that are already there.
      if (!value.is_array()) value = JsonArray(1, value);
      for (const JsonView source : value.get_array()) {
        for (const auto& member : source.object()) object.emplace(member.key(), member.value());
      }
    }
    return object;
  }

  std::size_t values_ = 0;
};

}  // namespace

Result<std::vector<Json>> parse_yaml_documents(std::string_view text) {
  try {
    std::vector<Json> documents;
    Converter converter;
    for (const YAML::Node& node : YAML::LoadAll(std::string(text))) {
      if (!node.IsNull()) documents.push_back(converter.convert(node, 0));
    }
    return documents;
  } catch (const YAML::Exception& error) {
    return fail(formatted("line {}: {}", error.mark.line + 1, printable(error.msg)));
  }
}

Result<Json> parse_yaml(std::string_view text) {
  auto documents = parse_yaml_documents(text);
  if (!documents) return fail(documents.error());
  return documents->empty() ? Json() : std::move(documents->front());
}

}  // namespace berth
