#include "cli/input/import_input.hpp"

#include <cstdio>
#include <filesystem>
#include <set>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "net/files.hpp"

namespace berth::cli {
namespace {

void flatten(FileItem item, std::vector<FileItem>& items) {
  item.kind = item.content["kind"].string(item.kind);
  if (!item.kind.ends_with("List") || !item.content["items"].json().is_array()) return items.push_back(std::move(item));
  // The API server's own lists leave the kind out of their items.
  const std::string kind = item.kind.substr(0, item.kind.size() - 4);
  const JsonArray& list = item.content["items"].array();
  for (std::size_t index = 0; index < list.size() && items.size() <= SourceFile::max_objects; ++index)
    flatten(
        {item.file, item.document, formatted("{}items[{}].", item.prefix, index), kind, list[index], item.is_in_folder},
        items);
}

/// In order, and without those of hidden folders such as .git.
Result<std::set<std::string>> files_below(const std::string& folder) try {
  std::set<std::string> paths;
  for (std::filesystem::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    const std::string extension = lowercase(entry->path().extension().string());
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file() && (extension == ".yaml" || extension == ".yml" || extension == ".json")) {
      paths.insert(entry->path());
    }
  }
  return paths;
} catch (const std::filesystem::filesystem_error& error) {
  return fail(formatted("{}: {}", folder, error.code().message()));
}

struct Reader {
  std::deque<SourceFile>* files = nullptr;
  std::vector<FileItem> items;
  std::vector<std::string> mistakes;

  Result<> read(const std::string& path, bool is_in_folder) {
    auto read = SourceFile::read(path);
    if (!read) return fail(read.error());
    const SourceFile& file = files->emplace_back(std::move(*read));
    for (std::size_t index = 0; index < file.documents().size(); ++index) {
      const FileItem item{
          .file = &file, .document = index, .content = file.documents()[index], .is_in_folder = is_in_folder};
      if (!item.content.json().is_object() && !is_in_folder)
        mistakes.push_back(item.place_of("") + ": must be a mapping");
      flatten(item, items);
    }
    if (items.size() > SourceFile::max_objects)
      mistakes.push_back(formatted("{}: has over {} objects", file.name(), SourceFile::max_objects));
    return {};
  }

  Result<> read_folder(const std::string& folder, std::vector<std::string>& unread) {
    const auto paths = files_below(folder);
    if (!paths) return fail(paths.error());
    for (const std::string& path : *paths) {
      const Result<> outcome = mistakes.empty() ? read(path, true) : Result<>();
      const std::string text = outcome ? "" : net::read_file(path).value_or("");
      if (text.contains("gha-runner-scale-set") || text.contains("githubConfig"))
        unread.push_back(outcome.error() + "; warning: this file is left out");
    }
    return {};
  }
};

}  // namespace

std::string FileItem::place_of(std::string_view path) const {
  return formatted("{}:{}", file->name(), line_of(path));
}

std::expected<std::vector<FileItem>, ExitCode> read_items(const std::vector<std::string>& paths,
                                                          std::deque<SourceFile>& files,
                                                          std::vector<std::string>* unread) {
  Reader reader{&files};
  for (const std::string& path : paths) {
    std::error_code unknown;
    const bool is_folder = unread != nullptr && std::filesystem::is_directory(path, unknown);
    const Result<> outcome = is_folder ? reader.read_folder(path, *unread) : reader.read(path, false);
    if (!outcome) reader.mistakes.push_back(outcome.error());
  }
  if (!reader.mistakes.empty()) return std::unexpected(refuse_input(reader.mistakes));
  return std::move(reader.items);
}

ExitCode refuse_input(const std::vector<std::string>& mistakes) {
  for (const std::string& mistake : mistakes) std::fprintf(stderr, "%s\n", mistake.c_str());
  return complain(bad_usage, counted(std::ssize(mistakes), "mistake") + " in the input");
}

net::Task<std::expected<JsonArray, kube::Error>> list_all(kube::Client* client, std::string path) {
  JsonArray items;
  std::string page;
  do {
    const auto answer = co_await client->get(formatted("{}?limit=250&continue={}", path, percent_encode(page)));
    if (!answer) co_return std::unexpected(answer.error());
    for (const Json& item : JsonView(*answer)["items"].array()) items.push_back(item);
    page = JsonView(*answer)["metadata"]["continue"].string();
  } while (!page.empty());
  co_return items;
}

}  // namespace berth::cli
