#pragma once

#include <compare>
#include <concepts>
#include <format>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace berth {

/// An object's name, which is copied, compared and looked up far more often than it is made. Its copies share the text
/// and know its hash.
class Name {
 public:
  Name() = default;
  Name(std::string text);
  Name(std::string_view text) : Name(std::string(text)) {}
  Name(const char* text) : Name(std::string(text)) {}
  Name(const Name&) = default;
  Name(Name&& other) noexcept : text_(std::move(other.text_)), hash_(std::exchange(other.hash_, 0)) {}
  Name& operator=(const Name&) = default;
  Name& operator=(Name&& other) noexcept {
    text_ = std::move(other.text_);
    hash_ = std::exchange(other.hash_, 0);
    return *this;
  }
  ~Name() = default;

  [[nodiscard]] const std::string& text() const { return text_ ? *text_ : nothing; }
  [[nodiscard]] bool empty() const { return !text_; }
  operator const std::string&() const { return text(); }
  operator std::string_view() const { return text(); }

  friend std::size_t hash_value(const Name& name) { return name.hash_; }

  friend std::string operator+(const Name& name, const char* more) { return name.text() + more; }
  friend std::string operator+(std::string text, const Name& name) { return std::move(text) + name.text(); }

  friend bool operator==(const Name& left, const Name& right) {
    return left.hash_ == right.hash_ && (left.text_ == right.text_ || left.text() == right.text());
  }
  friend std::strong_ordering operator<=>(const Name& left, const Name& right) {
    return left.text_ == right.text_ ? std::strong_ordering::equal : left.text() <=> right.text();
  }
  /// These two are templates so that comparing makes no Name of the text.
  template <std::convertible_to<std::string_view> Text>
  bool operator==(const Text& other) const {
    return text() == std::string_view(other);
  }
  template <std::convertible_to<std::string_view> Text>
  std::strong_ordering operator<=>(const Text& other) const {
    return std::string_view(text()) <=> std::string_view(other);
  }

 private:
  static constexpr std::string nothing{};

  std::shared_ptr<const std::string> text_;
  std::size_t hash_ = 0;
};

}  // namespace berth

template <>
struct std::formatter<berth::Name> : std::formatter<std::string_view> {};
