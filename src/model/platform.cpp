#include "model/platform.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace berth::model {
namespace {

struct Alias {
  std::string_view name;
  std::string_view architecture;
  std::string_view variant;
};

constexpr auto aliases = std::to_array<Alias>({{"x86_64", "amd64", ""},
                                               {"x86-64", "amd64", ""},
                                               {"aarch64", "arm64", ""},
                                               {"i386", "386", ""},
                                               {"armhf", "arm", "v7"},
                                               {"armel", "arm", "v6"}});

constexpr auto architectures =
    std::to_array<std::string_view>({"386", "amd64", "arm", "arm64", "loong64", "mips", "mips64", "mips64le", "mipsle",
                                     "ppc64", "ppc64le", "riscv64", "s390x"});

/// Whoever pushed the image wrote these, and they end up in labels and messages.
std::string name_in(JsonView field) {
  std::string name = lowercase(field.view().substr(0, 32));
  std::erase_if(name, [](char c) { return !std::string_view("abcdefghijklmnopqrstuvwxyz0123456789._-").contains(c); });
  return std::string(trim(name, "._-"));
}

}  // namespace

std::string Platform::text() const {
  return formatted("{}{}{}{}{}", os, os.empty() ? "" : "/", architecture, variant.empty() ? "" : "/", variant);
}

Platform decode_platform(JsonView object) {
  Platform platform{name_in(object["os"]), name_in(object["architecture"]), name_in(object["variant"])};
  if (const auto* alias = std::ranges::find(aliases, platform.architecture, &Alias::name); alias != aliases.end()) {
    platform.architecture = alias->architecture;
    if (!alias->variant.empty()) platform.variant = alias->variant;
  }
  if (parse_integer(platform.variant)) platform.variant.insert(0, "v");
  return platform;
}

Result<> check_architecture(std::string_view name) {
  if (std::ranges::contains(architectures, name)) return {};
  const Json spelled{{"architecture", name}};
  const std::string meant = decode_platform(spelled).architecture;
  return fail(formatted("\"{}\" is not a value of {}; {}", printable(name, 40), label::arch,
                        std::ranges::contains(architectures, meant) ? "write " + meant : "try amd64 or arm64"));
}

Result<> check_architecture_and_level(std::string_view text) {
  const auto slash = text.find('/');
  auto named = check_architecture(text.substr(0, slash));
  if (!named || slash == std::string_view::npos || cpu_level(text.substr(slash + 1))) return named;
  return fail(formatted("\"{}\" does not end in a CPU level, as amd64/v3 or arm/v7 do", printable(text, 40)));
}

std::optional<int> cpu_level(std::string_view variant) {
  if (!variant.starts_with('v') || variant.size() > 5) return std::nullopt;
  const auto dot = variant.find('.');
  const auto major = parse_integer(variant.substr(1, dot - 1));
  const auto minor = dot == std::string_view::npos ? 0 : parse_integer(variant.substr(dot + 1));
  if (!major || !minor) return std::nullopt;
  return static_cast<int>(*major * 100 + *minor);
}

}  // namespace berth::model
