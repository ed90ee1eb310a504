#include "forecast/text_stream.hpp"

#include <utility>

#include <boost/locale/encoding_utf.hpp>

namespace berth::forecast {

TextStream::TextStream(ByteSource source) : source_(std::move(source)) {
  const std::string_view start = ahead(3);
  if (start == "\xEF\xBB\xBF") {
    at_ = start.size();
  } else if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF")) {
    encoding_ = start.starts_with('\xFF') ? Encoding::utf16_little : Encoding::utf16_big;
    append(std::exchange(text_, {}).substr(2));
  }
}

std::string_view TextStream::ahead(std::size_t count) {
  while (text_.size() - at_ < count && refill()) {
  }
  return std::string_view(text_).substr(at_, count);
}

bool TextStream::refill() {
  text_.erase(0, std::exchange(at_, 0));
  const std::size_t before = text_.size();
  while (text_.size() == before && !ended_) {
    const std::string_view bytes = source_();
    ended_ = bytes.empty();
    append(bytes);
  }
  return text_.size() > before;
}

void TextStream::append(std::string_view bytes) {
  if (encoding_ == Encoding::utf8) {
    text_ += bytes;
    return;
  }
  partial_ += bytes;
  const std::size_t high = encoding_ == Encoding::utf16_little ? 1 : 0;
  const auto byte = [&](std::size_t index) { return unsigned{static_cast<unsigned char>(partial_[index])}; };
  std::u16string units;
  for (std::size_t index = 0; index + 1 < partial_.size(); index += 2)
    units += static_cast<char16_t>(byte(index + high) << 8U | byte(index + 1 - high));
  if (!units.empty() && (units.back() & 0xFC00U) == 0xD800U) units.pop_back();
  partial_.erase(0, 2 * units.size());
  text_ += boost::locale::conv::utf_to_utf<char>(units);
}

}  // namespace berth::forecast
