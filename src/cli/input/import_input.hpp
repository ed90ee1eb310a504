#pragma once

#include <deque>
#include <expected>

#include "cli/command.hpp"
#include "cli/input/source_file.hpp"
#include "kube/client.hpp"

// The objects that `berth import` and `berth doctor` read, from files or from the cluster.
namespace berth::cli {

/// A document of a file, or an item of a list in one.
struct FileItem {
  const SourceFile* file = nullptr;
  std::size_t document = 0;
  /// "items[2]." in a list.
  std::string prefix;
  /// Empty for what is no Kubernetes object.
  std::string kind;
  JsonView content;
  /// Its file was found, and not named.
  bool is_in_folder = false;

  [[nodiscard]] int line_of(std::string_view path) const { return file->line_of(document, prefix + std::string(path)); }
  /// "pools.yaml:12".
  [[nodiscard]] std::string place_of(std::string_view path) const;
};

/// The items point into `files`. On failure it has listed every mistake on standard error.
/// With `unread` a path may be a folder. Its files need not all be YAML: one that is not, and speaks of ARC's chart,
/// gets a warning there.
std::expected<std::vector<FileItem>, ExitCode> read_items(const std::vector<std::string>& paths,
                                                          std::deque<SourceFile>& files,
                                                          std::vector<std::string>* unread = nullptr);

/// Lists them on standard error.
ExitCode refuse_input(const std::vector<std::string>& mistakes);

/// Every page of a collection.
net::Task<std::expected<JsonArray, kube::Error>> list_all(kube::Client* client, std::string path);

}  // namespace berth::cli
