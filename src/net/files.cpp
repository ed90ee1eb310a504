#include "net/files.hpp"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "base/text.hpp"

namespace berth::net {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

std::unexpected<std::string> cannot(std::string_view verb, const std::string& path) {
  return fail(formatted("cannot {} {}: {}", verb, path, std::strerror(errno)));
}

}  // namespace

Result<std::string> read_file(const std::string& path) {
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file) return cannot("read", path);
  std::string content;
  std::array<char, 16384> buffer{};
  while (const std::size_t count = std::fread(buffer.data(), 1, buffer.size(), file.get())) {
    content.append(buffer.data(), count);
    if (content.size() > max_file_bytes) return fail(formatted("{} is larger than {} bytes", path, max_file_bytes));
  }
  if (std::ferror(file.get()) != 0) return cannot("read", path);
  return content;
}

Result<> write_file(const std::string& path, std::string_view content) {
  std::string draft = path + ".XXXXXX";
  const int fd = ::mkstemp(draft.data());
  const File file(fd < 0 ? nullptr : ::fdopen(fd, "wb"));
  if (!file) return cannot("write", path);
  const bool written = std::fwrite(content.data(), 1, content.size(), file.get()) == content.size();
  if (!written || std::fflush(file.get()) != 0 || std::rename(draft.c_str(), path.c_str()) != 0) {
    auto error = cannot("write", path);
    std::remove(draft.c_str());
    return error;
  }
  return {};
}

}  // namespace berth::net
