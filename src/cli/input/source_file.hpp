#pragma once

#include <deque>
#include <memory>

#include "base/json.hpp"

namespace berth::cli {

/// A file of Kubernetes objects, as YAML or JSON, that can say on which line a field is.
class SourceFile {
 public:
  /// YAML is read far more slowly than JSON, which may be up to net::max_file_bytes.
  static constexpr std::size_t max_yaml_bytes = std::size_t{16} << 20U;
  /// Finding a line takes a tree of a hundred times the text's size, so a larger file's mistakes are all on line 1.
  static constexpr std::size_t max_bytes_with_lines = std::size_t{1} << 20U;
  /// Documents, and the items of lists.
  static constexpr std::size_t max_objects = 100'000;

  /// "-" is standard input. The error starts with the file's name, and its line if there is one.
  static Result<SourceFile> read(const std::string& path);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::vector<Json>& documents() const { return documents_; }
  /// Of a path such as "spec.labels[2]", or of as much of it as the document has.
  [[nodiscard]] int line_of(std::size_t document, std::string_view path) const;

 private:
  struct Positions;

  std::string name_;
  std::string text_;
  std::vector<Json> documents_;
  /// Where each document starts, if they are JSON texts in a row.
  std::vector<std::size_t> starts_;
  /// Worked out at the first mistake.
  mutable std::shared_ptr<Positions> positions_;
};

}  // namespace berth::cli
