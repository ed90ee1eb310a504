#include "cli/simulate/files.hpp"

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <memory>

#include <unistd.h>

#include "base/text.hpp"

namespace berth::cli {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const {
    if (file != stdin && file != stdout) std::fclose(file);
  }
};

std::string cannot(std::string_view verb, const std::string& path, int error) {
  return formatted("cannot {} {}: {}", verb, path, std::strerror(error));
}

/// Reads files one after another, and has one open at a time.
class Reader {
 public:
  std::string_view next(const std::string& path) {
    if (!file_ && error_.empty()) file_.reset(path == "-" ? stdin : std::fopen(path.c_str(), "rbe"));
    const std::size_t count = file_ ? std::fread(buffer_.data(), 1, buffer_.size(), file_.get()) : 0;
    if (error_.empty() && (!file_ || std::ferror(file_.get()) != 0)) error_ = cannot("read", path, errno);
    if (count == 0) file_.reset();
    return {buffer_.data(), count};
  }

  [[nodiscard]] const std::string& error() const { return error_; }

 private:
  std::unique_ptr<std::FILE, CloseFile> file_;
  std::string buffer_ = std::string(std::size_t{1} << 16U, '\0');
  std::string error_;
};

}  // namespace

Result<forecast::Trace> read_trace_files(const std::vector<std::string>& paths, const forecast::TraceOptions& options) {
  Reader reader;
  std::vector<forecast::TraceFile> files;
  files.reserve(paths.size());
  for (const std::string& path : paths)
    files.push_back({path == "-" ? "standard input" : path, [&] { return reader.next(path); }});
  auto trace = forecast::read_trace(files, options);
  if (!reader.error().empty()) return fail(reader.error());
  return trace;
}

Result<> write_output(const std::string& path, const std::function<void(std::FILE*)>& write) {
  const std::unique_ptr<std::FILE, CloseFile> file(path == "-" ? stdout : std::fopen(path.c_str(), "wbe"));
  if (file) write(file.get());
  if (!file || std::fflush(file.get()) != 0 || std::ferror(file.get()) != 0) return fail(cannot("write", path, errno));
  return {};
}

Result<> check_writable(const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) return fail(cannot("write", path, EISDIR));
  const auto folder = std::filesystem::absolute(path, ignored).parent_path() / ".";
  if (path == "-" || ::access(path.c_str(), W_OK) == 0 || (errno == ENOENT && ::access(folder.c_str(), W_OK) == 0))
    return {};
  return fail(cannot("write", path, errno));
}

}  // namespace berth::cli
