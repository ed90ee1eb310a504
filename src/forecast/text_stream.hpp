#pragma once

#include <string>
#include <string_view>

#include "forecast/trace.hpp"

namespace berth::forecast {

/// A source's text as UTF-8, without its byte-order mark. Excel's "Unicode Text" and PowerShell's `>` write UTF-16.
class TextStream {
 public:
  static constexpr int end = -1;

  explicit TextStream(ByteSource source);

  int peek() { return at_ < text_.size() || refill() ? static_cast<unsigned char>(text_[at_]) : end; }
  int get() {
    const int next = peek();
    at_ += next == end ? 0 : 1;
    return next;
  }
  /// Up to this many bytes, which are not taken.
  std::string_view ahead(std::size_t count);

 private:
  enum class Encoding { utf8, utf16_little, utf16_big };

  /// False at the end.
  bool refill();
  void append(std::string_view bytes);

  ByteSource source_;
  bool ended_ = false;
  Encoding encoding_ = Encoding::utf8;
  /// The start of a character whose end is in the next piece.
  std::string partial_;
  std::string text_;
  std::size_t at_ = 0;
};

}  // namespace berth::forecast
