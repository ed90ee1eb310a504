#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <boost/json/parse.hpp>

#include "base/result.hpp"

namespace berth {

using Json = boost::json::value;
using JsonObject = boost::json::object;
using JsonArray = boost::json::array;
using StringMap = std::map<std::string, std::string, std::less<>>;

inline constexpr std::size_t max_json_depth = 100;

/// Skips a byte-order mark. The error never quotes the input, which may be secret.
Result<Json> parse_json(std::string_view text);

/// Limits the memory that the values of one input take. A text of nothing but tiny values would take 40 times its size.
class JsonAllowance {
 public:
  static constexpr std::size_t times_input = 5;
  /// Any input may take this much more, so that a small one is never refused.
  static constexpr std::size_t base_bytes = std::size_t{32} << 20U;

  explicit JsonAllowance(std::size_t input_bytes);
  JsonAllowance(const JsonAllowance&) = delete;
  JsonAllowance& operator=(const JsonAllowance&) = delete;
  ~JsonAllowance();

  /// Reads the input, or a part of it. The value may outlive the allowance, and is then no longer limited.
  Result<Json> parse(std::string_view text, const boost::json::parse_options& options = usual_options());
  [[nodiscard]] bool is_spent() const;

 private:
  class Meter;
  static boost::json::parse_options usual_options();

  /// Null for an input that is too small to matter.
  Meter* meter_ = nullptr;
  boost::json::storage_ptr storage_;
};

std::string to_text(const Json& value);

/// The same text whatever the order of the keys, for hashing.
std::string to_canonical_text(const Json& value);

/// Reads JSON of unknown shape: whatever is missing or of another type reads as empty, so no reply can throw.
/// It borrows the value.
class JsonView {
 public:
  JsonView() = default;
  JsonView(const Json& value) : value_(&value) {}
  JsonView(Json&&) = delete;

  JsonView operator[](std::string_view key) const;
  /// As [], ignoring the key's letter case.
  [[nodiscard]] JsonView any_case(std::string_view key) const;

  /// Present and not null.
  explicit operator bool() const { return value_ != nullptr && !value_->is_null(); }

  [[nodiscard]] std::string_view view() const;
  [[nodiscard]] std::string string(std::string_view fallback = {}) const;
  /// A string as it is, and a number or boolean as it would be written.
  [[nodiscard]] std::string scalar() const;
  [[nodiscard]] std::optional<std::int64_t> optional_integer() const;
  [[nodiscard]] std::int64_t integer(std::int64_t fallback = 0) const { return optional_integer().value_or(fallback); }
  [[nodiscard]] double number(double fallback = 0) const;
  [[nodiscard]] bool boolean(bool fallback = false) const;
  [[nodiscard]] const JsonArray& array() const;
  [[nodiscard]] const JsonObject& object() const;
  [[nodiscard]] std::vector<std::string> strings() const;
  [[nodiscard]] StringMap string_map() const;
  [[nodiscard]] const Json& json() const;

  /// The array's element whose `key` is `wanted`, as in a list of containers or conditions.
  [[nodiscard]] JsonView find(std::string_view key, std::string_view wanted) const;

 private:
  const Json* value_ = nullptr;
};

/// The object or array at `key`, put there if something else or nothing was.
JsonObject& object_at(JsonObject& parent, std::string_view key);
JsonArray& array_at(JsonObject& parent, std::string_view key);

JsonObject to_json(const StringMap& map);
JsonArray to_json(const std::vector<std::string>& strings);

}  // namespace berth
