#include "cli/input/source_file.hpp"

#include <algorithm>

#include <yaml-cpp/yaml.h>

#include "base/text.hpp"
#include "base/yaml.hpp"
#include "net/files.hpp"

namespace berth::cli {
namespace {

/// The key that `path` starts with, and its value. Keys may hold dots, so the longest wins.
std::optional<std::pair<YAML::Node, YAML::Node>> leading_member(const YAML::Node& map, std::string_view path) {
  std::optional<std::pair<YAML::Node, YAML::Node>> best;
  std::vector<YAML::Node> merged;
  for (const auto& member : map) {
    const std::string& key = member.first.Scalar();
    if (key == "<<" && member.second.IsMap()) merged.push_back(member.second);
    for (std::size_t index = 0; key == "<<" && member.second.IsSequence() && index < member.second.size(); ++index)
      merged.push_back(member.second[index]);
    const bool leads = !key.empty() && path.starts_with(key) &&
                       (path.size() == key.size() || path[key.size()] == '.' || path[key.size()] == '[');
    if (leads && (!best || key.size() >= best->first.Scalar().size())) best.emplace(member.first, member.second);
  }
  for (const YAML::Node& base : merged) {
    if (best || !base.IsMap()) continue;
    if (const auto inherited = leading_member(base, path)) best.emplace(*inherited);
  }
  return best;
}

int line_within(const YAML::Node& node, std::string_view path, int line) {
  if (path.starts_with('.')) path.remove_prefix(1);
  if (node.IsSequence() && path.starts_with('[')) {
    const auto index = static_cast<std::size_t>(parse_integer(path.substr(1, path.find(']') - 1)).value_or(0));
    if (index >= node.size()) return line;
    return line_within(node[index], path.substr(path.find(']') + 1), std::max(line, node[index].Mark().line));
  }
  const auto member = node.IsMap() ? leading_member(node, path) : std::nullopt;
  return member ? line_within(member->second, path.substr(member->first.Scalar().size()), member->first.Mark().line)
                : line;
}

}  // namespace

struct SourceFile::Positions {
  /// Each document's tree, and the line that its positions count from.
  std::vector<std::pair<YAML::Node, int>> trees;

  void add(const std::string& text, int first_line) {
    for (const YAML::Node& tree : YAML::LoadAll(text)) {
      if (!tree.IsNull()) trees.emplace_back(tree, first_line);
    }
  }
};

Result<SourceFile> SourceFile::read(const std::string& path) {
  SourceFile file;
  file.name_ = path == "-" ? "standard input" : path;
  auto text = net::read_file(path == "-" ? "/dev/stdin" : path);
  if (!text) return fail(text.error());
  file.text_ = std::move(*text);

  // The output of several `kubectl get -o json`, one after the other, is not YAML.
  JsonAllowance allowance(file.text_.size());
  for (std::size_t start = 0; start < file.text_.size();) {
    const std::size_t end = std::min(file.text_.find("\n{", start), file.text_.size() - 1) + 1;
    auto document = allowance.parse(std::string_view(file.text_).substr(start, end - start));
    if (allowance.is_spent()) return fail(formatted("{}: is {}", file.name_, document.error()));
    if (file.documents_.size() == max_objects)
      return fail(formatted("{}: has over {} objects", file.name_, max_objects));
    if (!document || !document->is_structured()) break;
    file.documents_.push_back(std::move(*document));
    file.starts_.push_back(std::exchange(start, end));
    if (end == file.text_.size()) return file;
  }
  file.starts_.clear();

  if (file.text_.size() > max_yaml_bytes)
    return fail(formatted("{}: is not JSON, and YAML may be up to {} MiB", file.name_, max_yaml_bytes >> 20U));
  auto documents = parse_yaml_documents(file.text_);
  if (!documents) {
    const bool has_line = documents.error().starts_with("line ");
    return fail(formatted("{}:{}", file.name_, has_line ? documents.error().substr(5) : " " + documents.error()));
  }
  file.documents_ = std::move(*documents);
  return file;
}

int SourceFile::line_of(std::size_t document, std::string_view path) const {
  if (text_.size() > max_bytes_with_lines) return 1;
  if (!positions_) {
    positions_ = std::make_shared<Positions>();
    try {
      if (starts_.empty()) positions_->add(text_, 0);
      for (std::size_t index = 0; index < starts_.size(); ++index) {
        const std::size_t end = index + 1 < starts_.size() ? starts_[index + 1] : text_.size();
        const auto lines = std::ranges::count(std::string_view(text_).substr(0, starts_[index]), '\n');
        positions_->add(text_.substr(starts_[index], end - starts_[index]), static_cast<int>(lines));
      }
    } catch (const YAML::Exception&) {
      positions_->trees.clear();  // JSON that YAML does not take, such as half an escaped emoji, goes without lines
    }
  }
  if (document >= positions_->trees.size()) return 1;
  const auto& [tree, first_line] = positions_->trees[document];
  return first_line + line_within(tree, path, tree.Mark().line) + 1;
}

}  // namespace berth::cli
