#include "history/recording/log_tail.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/text.hpp"
#include "net/redact.hpp"

namespace berth::history {
namespace {

constexpr std::string_view mask = "[hidden]";
constexpr std::size_t max_line_bytes = 500;

/// Masking takes long on a long line. A word that is cut could be half a secret.
std::string shortened(const std::string& line) {
  return line.size() <= 2 * max_line_bytes ? line
                                           : line.substr(0, line.find_last_of(" \t", 2 * max_line_bytes) + 1) + "…";
}

std::string without_logins(std::string line) {
  for (std::size_t start = line.find("://"); start != std::string::npos; start = line.find("://", start + 1)) {
    const std::size_t first = start + 3;
    const std::size_t end = line.rfind('@', line.find_first_of(" \t", first));
    if (end != std::string::npos && end > first) line.replace(first, end - first, mask);
  }
  return line;
}

/// The rest of the line goes, since a value's end cannot be told.
std::string without_named_secrets(const std::string& line) {
  constexpr std::array names{"token", "secret",    "passw",  "pwd",       "key", "credential",
                             "auth",  "jitconfig", "bearer", "signature", "sig="};
  const std::string lower = lowercase(line);
  std::size_t cut = std::string::npos;
  for (const std::string_view name : names) {
    const std::size_t start = lower.find(name);
    if (start != std::string::npos) cut = std::min(cut, lower.find_first_of("=: \t", start));
  }
  return cut == std::string::npos ? line : line.substr(0, cut + 1) + std::string(mask);
}

}  // namespace

std::string tail_of(std::string_view log) {
  const std::vector<std::string> lines = split(trim(log), '\n');
  std::string tail;
  for (const std::string& line : lines | std::views::reverse) {
    const std::string clean =
        printable(net::without_tokens(without_named_secrets(without_logins(shortened(line)))), max_line_bytes);
    if (tail.size() + clean.size() + 1 > max_log_bytes) break;
    tail.insert(0, tail.empty() ? clean : clean + "\n");
  }
  return tail;
}

}  // namespace berth::history
