#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "base/json.hpp"
#include "base/time.hpp"

namespace berth::model {

struct FieldError {
  std::string path;
  std::string detail;
};

/// Reads one field of a spec, and notes what is wrong with it under its path. A missing field leaves the target alone.
class FieldReader {
 public:
  FieldReader(JsonView value, std::string path, std::vector<FieldError>* errors)
      : value_(value), path_(std::move(path)), errors_(errors) {}

  FieldReader operator[](std::string_view key) const;
  [[nodiscard]] std::vector<FieldReader> items() const;
  explicit operator bool() const { return static_cast<bool>(value_); }
  [[nodiscard]] JsonView value() const { return value_; }

  void refuse(std::string detail) const;
  /// Refuses a missing or empty field.
  [[nodiscard]] const FieldReader& required() const;

  void read(std::string& target) const;
  void read(std::vector<std::string>& target) const;
  void read(bool& target) const;
  void read(int& target, int least = 0) const;
  void read(std::optional<int>& target) const;
  void read(double& target) const;
  /// Refuses less than `least`, but for zero where `zero_allowed`.
  void read(Duration& target, Duration least, bool zero_allowed) const;

  /// Reads a string through a parser that returns a Result.
  template <class T, class Parser>
  void parse(T& target, Parser parser) const {
    if (!value_) return;
    auto parsed = parser(value_.scalar());
    if (parsed) {
      target = std::move(*parsed);
    } else {
      refuse(std::move(parsed.error()));
    }
  }

 private:
  JsonView value_;
  std::string path_;
  std::vector<FieldError>* errors_;
};

}  // namespace berth::model
