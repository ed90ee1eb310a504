#pragma once

#include <compare>
#include <concepts>
#include <format>
#include <string>
#include <string_view>
#include <utility>

#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>

namespace berth {

/// An object's name, which is copied, compared and looked up far more often than it is made. It is one pointer: its
/// copies share the text and its hash.
class Name {
 public:
  Name() = default;
  Name(const std::string& text) : Name(std::string_view(text)) {}
  Name(std::string_view text);
  Name(const char* text) : Name(std::string_view(text)) {}

  [[nodiscard]] const std::string& text() const { return shared_ ? shared_->text : nothing; }
  [[nodiscard]] bool empty() const { return !shared_; }
  operator const std::string&() const { return text(); }
  operator std::string_view() const { return text(); }

  friend std::size_t hash_value(const Name& name) { return name.shared_ ? name.shared_->hash : 0; }

  friend std::string operator+(const Name& name, const char* more) { return name.text() + more; }
  friend std::string operator+(std::string text, const Name& name) { return std::move(text) + name.text(); }

  friend bool operator==(const Name& left, const Name& right) {
    return left.shared_ == right.shared_ || (hash_value(left) == hash_value(right) && left.text() == right.text());
  }
  friend std::strong_ordering operator<=>(const Name& left, const Name& right) {
    return left.shared_ == right.shared_ ? std::strong_ordering::equal : left.text() <=> right.text();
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
  struct Shared : boost::intrusive_ref_counter<Shared> {
    Shared(std::size_t its_hash, std::string_view its_text) : hash(its_hash), text(its_text) {}

    std::size_t hash;
    std::string text;
  };

  static constexpr std::string nothing{};

  boost::intrusive_ptr<const Shared> shared_;
};

}  // namespace berth

template <>
struct std::formatter<berth::Name> : std::formatter<std::string_view> {};
