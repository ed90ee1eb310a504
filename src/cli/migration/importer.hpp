#pragma once

#include <set>

#include "cli/input/import_input.hpp"
#include "migration/release.hpp"

namespace berth::cli {

struct ImportChoice {
  /// Empty for all.
  std::vector<std::string> names;
  std::string release_name;
  std::string space;
  std::string secret_space;
  bool show_secrets = false;
};

struct ImportResult {
  std::vector<migration::Imported> imports;
  /// Each with its place in the input.
  std::vector<std::string> warnings;
  std::vector<std::string> mistakes;
  /// Of the sets and releases, chosen or not.
  std::vector<std::string> names;
  /// Why the cluster could not be read.
  std::string failure;
};

/// Imports the releases and sets of one input, and says where in it each warning and mistake is.
class Importer {
 public:
  static constexpr std::string_view set_kind = "AutoscalingRunnerSet";

  /// With a client, what the input refers to comes from the cluster.
  Importer(const ImportChoice* choice, std::vector<FileItem> items, kube::Client* client)
      : choice_(choice), items_(std::move(items)), client_(client) {}

  /// Everything in the files. The error is about the input as a whole.
  Result<> add_files();
  void add_set(const FileItem& item);
  ImportResult finish() &&;

 private:
  /// Where a field of the input is, and what it is called there.
  using Place = std::function<std::pair<std::string, std::string>(const std::string& path)>;

  migration::ImportOptions options();
  /// The nearest to the item that is being imported, since a repository has one for each environment.
  [[nodiscard]] std::vector<const FileItem*> items_of(const migration::Referent& referent) const;
  [[nodiscard]] const FileItem* item_of(const migration::Referent& referent) const;
  JsonView find(const migration::Referent& referent);
  JsonView find_file(const std::string& path);
  [[nodiscard]] JsonView chart_beside(const FileItem& values) const;
  /// By any of its names.
  bool is_chosen(const std::string& space, const std::vector<std::string>& names);
  [[nodiscard]] Place place_in(const migration::Release& release, const FileItem* object) const;
  void add_release(const migration::Release& release, const FileItem* object);
  void add_values(const std::vector<const FileItem*>& files);
  void collect(const migration::Imported& imported, const Place& place);
  void name_unused();

  const ImportChoice* choice_;
  std::vector<FileItem> items_;
  kube::Client* client_;
  const FileItem* current_ = nullptr;
  std::map<migration::Referent, Json> fetched_;
  std::set<const FileItem*> used_;
  std::vector<Place> places_;
  ImportResult result_;
};

}  // namespace berth::cli
