#include "base/yaml.hpp"

#include <algorithm>
#include <charconv>
#include <set>
#include <sstream>

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "base/text.hpp"

namespace berth {
namespace {

constexpr std::size_t max_expanded_bytes = std::size_t{256} << 20U;

/// YAML 1.1, as in `defaultMode: 0644`.
std::optional<std::int64_t> yaml_integer(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  if (text.empty() || text[0] < '0' || text[0] > '9') return std::nullopt;
  std::string digits = lowercase(text);
  std::erase(digits, '_');
  int base = digits.starts_with('0') ? 8 : 10;
  for (const auto& [prefix, prefixed_base] : {std::pair("0x", 16), std::pair("0o", 8), std::pair("0b", 2)}) {
    if (!digits.starts_with(prefix)) continue;
    digits.erase(0, 2);
    base = prefixed_base;
    break;
  }
  const std::string_view number = digits;
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(number.begin(), number.end(), value, base);
  if (error != std::errc{} || end != number.end() || value < 0) return std::nullopt;
  return negative ? -value : value;
}

Json plain_scalar(std::string_view text) {
  static const std::set<std::string_view> truths{"true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON"};
  static const std::set<std::string_view> falsehoods{"false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF"};
  if (truths.contains(text)) return true;
  if (falsehoods.contains(text)) return false;
  if (const auto integer = yaml_integer(text)) return *integer;
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  const bool numeric = error == std::errc{} && end == text.end() && text.find_first_of("nN") == std::string_view::npos;
  return numeric ? Json(number) : Json(text);
}

/// Merged keys never replace ones that are already there.
void merge(JsonObject& target, JsonView source) {
  for (const JsonView each : source.array()) merge(target, each);
  for (const auto& member : source.object()) target.emplace(member.key(), member.value());
}

/// Builds JSON from the parser's events. YAML::LoadAll would fill memory on a stray comma, which it never consumes.
class Builder final : public YAML::EventHandler {
 public:
  std::vector<Json> take_documents() { return std::move(documents_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(document_start_, mark.pos) == mark.pos) throw YAML::Exception(mark, "unexpected character");
    anchors_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { finish(count(mark, {.anchor = anchor})); }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    finish(count(
        mark,
        {.value = tag == "?" ? plain_scalar(text) : Json(text), .text = text, .anchor = anchor, .bytes = text.size()}));
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw YAML::Exception(mark, "an alias is inside its own anchor");
    finish(count(mark, found->second));
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open_.push_back(count(mark, {.value = JsonArray(), .anchor = anchor}));
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open_.push_back(count(mark, {.value = JsonObject(), .anchor = anchor}));
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Node {
    Json value;
    /// A scalar as it was written, for use as a key.
    std::string text;
    /// In an open map, the key whose value comes next.
    std::optional<std::string> key;
    YAML::anchor_t anchor = YAML::NullAnchor;
    std::size_t values = 1;
    std::size_t bytes = 0;
    std::size_t height = 0;
  };

  Node count(const YAML::Mark& mark, Node node) {
    last_mark_ = mark;
    values_ += node.values;
    bytes_ += node.bytes;
    if (open_.size() + node.height > max_json_depth) {
      throw YAML::Exception(mark, formatted("nested over {} deep", max_json_depth));
    }
    if (values_ > max_yaml_values) throw YAML::Exception(mark, formatted("expands to over {} values", max_yaml_values));
    if (bytes_ > max_expanded_bytes) {
      throw YAML::Exception(mark, formatted("expands to over {} bytes", max_expanded_bytes));
    }
    return node;
  }

  void close() {
    Node node = std::move(open_.back());
    open_.pop_back();
    finish(std::move(node));
  }

  void finish(Node node) {
    // An anchor keeps a copy, so it counts again.
    if (const auto anchor = std::exchange(node.anchor, YAML::NullAnchor)) anchors_[anchor] = count(last_mark_, node);
    if (open_.empty()) {
      if (!node.value.is_null()) documents_.push_back(std::move(node.value));
      return;
    }
    Node& parent = open_.back();
    parent.values += node.values;
    parent.bytes += node.bytes;
    parent.height = std::max(parent.height, node.height + 1);
    if (JsonArray* array = parent.value.if_array()) {
      array->push_back(std::move(node.value));
    } else if (!parent.key) {
      parent.key = std::move(node.text);
    } else if (const std::string key = *std::exchange(parent.key, std::nullopt); key == "<<") {
      merge(parent.value.get_object(), node.value);
    } else {
      parent.value.get_object()[key] = std::move(node.value);
    }
  }

  std::vector<Json> documents_;
  std::vector<Node> open_;
  std::map<YAML::anchor_t, Node> anchors_;
  YAML::Mark last_mark_;
  int document_start_ = -1;
  std::size_t values_ = 0;
  std::size_t bytes_ = 0;
};

/// The parser's message does not name characters that an editor does not show either.
std::string_view invisible_cause(std::string_view text) {
  if (text.contains("\n\t")) return "; the text is indented with tabs, and YAML needs spaces";
  if (text.contains("\u00A0")) return "; the text has a no-break space, which YAML does not take for a space";
  if (text.contains('\r') && !text.contains('\n')) return "; the lines end in CR alone, so save them with LF";
  return "";
}

}  // namespace

Result<std::vector<Json>> parse_yaml_documents(std::string_view text) {
  try {
    std::istringstream input{std::string(text)};
    YAML::Parser parser(input);
    Builder builder;
    while (parser.HandleNextDocument(builder)) {
    }
    return builder.take_documents();
  } catch (const YAML::Exception& error) {
    return fail(formatted("line {}: {}{}", error.mark.line + 1, printable(error.msg), invisible_cause(text)));
  }
}

Result<Json> parse_yaml(std::string_view text) {
  auto documents = parse_yaml_documents(text);
  if (!documents) return fail(documents.error());
  return documents->empty() ? Json() : std::move(documents->front());
}

}  // namespace berth
