#include "kube/lines.hpp"

namespace berth::kube {

bool LineBuffer::append(std::string_view piece) {
  bytes_.erase(0, consumed_);
  consumed_ = 0;
  bytes_ += piece;
  const auto last_break = piece.rfind('\n');
  open_line_ = last_break == std::string_view::npos ? open_line_ + piece.size() : piece.size() - last_break - 1;
  return open_line_ <= max_line_bytes;
}

std::optional<std::string_view> LineBuffer::next() {
  if (consumed_ + open_line_ == bytes_.size()) return std::nullopt;
  const auto end = bytes_.find('\n', consumed_);
  const std::string_view line = std::string_view(bytes_).substr(consumed_, end - consumed_);
  consumed_ = end + 1;
  return line;
}

}  // namespace berth::kube
