#include "cli/input/import_input.hpp"

#include <cstdio>

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace berth::cli {
namespace {

void flatten(FileItem item, std::vector<FileItem>& items) {
  item.kind = item.content["kind"].string(item.kind);
  if (!item.kind.ends_with("List") || !item.content["items"].json().is_array()) return items.push_back(std::move(item));
  // The API server's own lists leave the kind out of their items.
  const std::string kind = item.kind.substr(0, item.kind.size() - 4);
  const JsonArray& list = item.content["items"].array();
  for (std::size_t index = 0; index < list.size() && items.size() <= SourceFile::max_objects; ++index)
    flatten({item.file, item.document, formatted("{}items[{}].", item.prefix, index), kind, list[index]}, items);
}

}  // namespace

std::string FileItem::place_of(std::string_view path) const {
  return formatted("{}:{}", file->name(), line_of(path));
}

std::expected<std::vector<FileItem>, ExitCode> read_items(const std::vector<std::string>& paths,
                                                          std::deque<SourceFile>& files) {
  std::vector<FileItem> items;
  std::vector<std::string> mistakes;
  for (const std::string& path : paths) {
    auto read = SourceFile::read(path);
    if (!read) {
      mistakes.push_back(read.error());
      continue;
    }
    const SourceFile& file = files.emplace_back(std::move(*read));
    for (std::size_t index = 0; index < file.documents().size(); ++index) {
      const FileItem item{.file = &file, .document = index, .content = file.documents()[index]};
      if (!item.content.json().is_object()) mistakes.push_back(item.place_of("") + ": must be a mapping");
      flatten(item, items);
    }
    if (items.size() > SourceFile::max_objects)
      mistakes.push_back(formatted("{}: has over {} objects", file.name(), SourceFile::max_objects));
  }
  if (!mistakes.empty()) return std::unexpected(refuse_input(mistakes));
  return items;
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
