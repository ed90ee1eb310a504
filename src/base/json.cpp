#include "base/json.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include <boost/json/parse.hpp>
#include <boost/json/parser.hpp>
#include <boost/json/serialize.hpp>

#include "base/text.hpp"

namespace berth {

class JsonAllowance::Meter final : public boost::container::pmr::memory_resource {
 public:
  /// A shared resource hides the object that it makes, so this one says where it is.
  Meter(std::size_t bytes, Meter** made) : limit(bytes) { *made = this; }

  std::size_t limit;
  bool is_spent = false;

 private:
  /// What malloc adds to each block, about.
  static constexpr std::size_t overhead = 24;

  void* do_allocate(std::size_t bytes, std::size_t /*alignment*/) override {
    if (used_ + bytes + overhead > limit) {
      is_spent = true;
      throw std::bad_alloc();
    }
    used_ += bytes + overhead;
    return ::operator new(bytes);
  }

  void do_deallocate(void* block, std::size_t bytes, std::size_t /*alignment*/) override {
    used_ -= bytes + overhead;
    ::operator delete(block);
  }

  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::size_t used_ = 0;
};

JsonAllowance::JsonAllowance(std::size_t input_bytes) {
  constexpr std::size_t worst_growth = 128;
  if (input_bytes <= base_bytes / worst_growth) return;
  storage_ = boost::json::make_shared_resource<Meter>((times_input * input_bytes) + base_bytes, &meter_);
}

JsonAllowance::~JsonAllowance() {
  if (meter_ != nullptr) meter_->limit = std::numeric_limits<std::size_t>::max();
}

bool JsonAllowance::is_spent() const {
  return meter_ != nullptr && meter_->is_spent;
}

boost::json::parse_options JsonAllowance::usual_options() {
  boost::json::parse_options options;
  options.max_depth = max_json_depth;
  options.allow_invalid_utf16 = true;  // a name cut in mid-emoji must not cost the whole reply
  return options;
}

Result<Json> JsonAllowance::parse(std::string_view text, const boost::json::parse_options& options) {
  std::array<unsigned char, 4096> stack;
  boost::json::parser parser(storage_, options, stack.data(), stack.size());
  parser.reset(storage_);
  boost::system::error_code error;
  try {
    parser.write(without_byte_order_mark(text), error);
  } catch (const std::bad_alloc&) {
    return fail(formatted("JSON with too many values: they would take over {} times its size in memory", times_input));
  }
  if (error) return fail("not valid JSON: " + error.message());
  return parser.release();
}

Result<Json> parse_json(std::string_view text) {
  return JsonAllowance(text.size()).parse(text);
}

std::string to_text(const Json& value) {
  return boost::json::serialize(value);
}

std::string to_canonical_text(const Json& value) {
  std::vector<std::string> parts;
  if (const JsonArray* array = value.if_array()) {
    for (const Json& element : *array) parts.push_back(to_canonical_text(element));
    return "[" + join(parts, ",") + "]";
  }
  if (const JsonObject* object = value.if_object()) {
    for (const auto& [key, member] : *object) parts.push_back(to_text(Json(key)) + ":" + to_canonical_text(member));
    std::ranges::sort(parts);
    return "{" + join(parts, ",") + "}";
  }
  return to_text(value);
}

JsonView JsonView::operator[](std::string_view key) const {
  const Json* member = object().if_contains(key);
  return member != nullptr ? JsonView(*member) : JsonView();
}

JsonView JsonView::any_case(std::string_view key) const {
  if (const JsonView exact = (*this)[key]) return exact;
  for (const auto& member : object()) {
    if (member.key().size() == key.size() && lowercase(member.key()) == lowercase(key)) return member.value();
  }
  return {};
}

std::string_view JsonView::view() const {
  return json().is_string() ? std::string_view(json().get_string()) : std::string_view();
}

std::string JsonView::string(std::string_view fallback) const {
  return std::string(view().empty() ? fallback : view());
}

std::string JsonView::scalar() const {
  if (json().is_double()) return formatted("{}", json().get_double());
  return json().is_number() || json().is_bool() ? to_text(json()) : string();
}

std::optional<std::int64_t> JsonView::optional_integer() const {
  boost::system::error_code error;
  const auto value = json().to_number<std::int64_t>(error);
  return error ? std::nullopt : std::optional(value);
}

double JsonView::number(double fallback) const {
  return json().is_number() ? json().to_number<double>() : fallback;
}

bool JsonView::boolean(bool fallback) const {
  return json().is_bool() ? json().get_bool() : fallback;
}

const JsonArray& JsonView::array() const {
  static const JsonArray none;
  return json().is_array() ? json().get_array() : none;
}

const JsonObject& JsonView::object() const {
  static const JsonObject none;
  return json().is_object() ? json().get_object() : none;
}

std::vector<std::string> JsonView::strings() const {
  std::vector<std::string> strings;
  for (const JsonView element : array()) strings.push_back(element.scalar());
  return strings;
}

StringMap JsonView::string_map() const {
  StringMap map;
  for (const auto& member : object()) map.emplace(member.key(), JsonView(member.value()).scalar());
  return map;
}

const Json& JsonView::json() const {
  static const Json null;
  return value_ != nullptr ? *value_ : null;
}

JsonView JsonView::find(std::string_view key, std::string_view wanted) const {
  for (const JsonView element : array()) {
    if (element[key].view() == wanted) return element;
  }
  return {};
}

JsonObject& object_at(JsonObject& parent, std::string_view key) {
  Json& member = parent[key];
  return member.is_object() ? member.get_object() : member.emplace_object();
}

JsonArray& array_at(JsonObject& parent, std::string_view key) {
  Json& member = parent[key];
  return member.is_array() ? member.get_array() : member.emplace_array();
}

JsonObject to_json(const StringMap& map) {
  JsonObject object;
  for (const auto& [key, value] : map) object[key] = value;
  return object;
}

JsonArray to_json(const std::vector<std::string>& strings) {
  JsonArray array;
  for (const std::string& text : strings) array.emplace_back(text);
  return array;
}

}  // namespace berth
