#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace berth::kube {

/// Cuts a stream that arrives in arbitrary pieces into lines.
class LineBuffer {
 public:
  /// Ten times etcd's limit on an object.
  static constexpr std::size_t max_line_bytes = std::size_t{16} << 20U;

  /// False once a line is longer than the limit.
  bool append(std::string_view piece);
  /// The next whole line, valid until the next append().
  std::optional<std::string_view> next();

 private:
  std::string bytes_;
  std::size_t consumed_ = 0;
  std::size_t open_line_ = 0;
};

}  // namespace berth::kube
