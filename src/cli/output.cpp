#include "cli/output.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdio>
#include <utility>

#include <yaml-cpp/yaml.h>

#include "base/text.hpp"

namespace berth::cli {
namespace {

void emit_text(YAML::Emitter& out, std::string_view text) {
  constexpr std::array words{"y", "n", "yes", "no", "on", "off", "true", "false", "null"};
  const bool is_plain = !text.empty() &&
                        (std::isalpha(static_cast<unsigned char>(text.front())) != 0 || text.front() == '/') &&
                        !std::ranges::contains(words, lowercase(text));
  if (!is_plain) out << YAML::DoubleQuoted;
  out << std::string(text);
}

void emit(YAML::Emitter& out, const Json& value) {
  const JsonView view(value);
  if (value.is_string()) {
    emit_text(out, view.view());
  } else if (value.is_object()) {
    out << (view.object().empty() ? YAML::Flow : YAML::Block) << YAML::BeginMap;
    for (const auto& [key, member] : view.object()) {
      emit_text(out << YAML::Key, key);
      emit(out << YAML::Value, member);
    }
    out << YAML::EndMap;
  } else if (value.is_array()) {
    out << (view.array().empty() ? YAML::Flow : YAML::Block) << YAML::BeginSeq;
    for (const Json& item : view.array()) emit(out, item);
    out << YAML::EndSeq;
  } else if (value.is_null()) {
    out << YAML::LowerNull << YAML::Null;
  } else {
    out << view.scalar();
  }
}

/// As to_text(), which would write 61.5 as 6.15E1.
void append_json(std::string& text, const Json& value) {
  const JsonView view(value);
  if (!value.is_structured()) {
    text += value.is_double() && std::isfinite(value.get_double()) ? view.scalar() : to_text(value);
    return;
  }
  text += value.is_object() ? '{' : '[';
  std::string_view comma;
  for (const auto& [key, member] : view.object())
    append_json(text.append(std::exchange(comma, ",")).append(to_text(Json(key))).append(":"), member);
  for (const Json& item : view.array()) append_json(text.append(std::exchange(comma, ",")), item);
  text += value.is_object() ? '}' : ']';
}

}  // namespace

std::string to_yaml(const Json& value) {
  YAML::Emitter out;
  emit(out, value);
  return std::string(out.c_str()) + "\n";
}

std::string to_format(const Json& value, std::string_view format) {
  if (format != "json") return to_yaml(value);
  std::string text;
  append_json(text, value);
  return text + "\n";
}

std::string to_table(const std::vector<std::vector<std::string>>& rows) {
  std::map<std::size_t, std::size_t> widths;
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  std::string table;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column)
      line += formatted("{:{}}", row[column], widths[column] + 2);
    table += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return table;
}

std::string indented(std::string_view text) {
  std::string result;
  for (const std::string& line : split(trim(text, "\n"), '\n')) result += (line.empty() ? "" : "  ") + line + "\n";
  return result;
}

void print(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

}  // namespace berth::cli
