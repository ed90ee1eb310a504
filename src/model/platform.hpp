#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"

namespace berth::model {

namespace label {
inline constexpr std::string_view arch = "kubernetes.io/arch";
inline constexpr std::string_view preferred_arch = "berth.dev/preferred-arch";
inline constexpr std::string_view noe_preferred_arch = "arch.noe.adevinta.com/preferred";
/// With any value, it keeps the webhook and eviction away from a pod.
inline constexpr std::string_view ignore_arch = "berth.dev/ignore-arch";
}  // namespace label

namespace annotation {
/// What the webhook added, so that a later call can tell that from the author's own choice.
inline constexpr std::string_view arch_rule = "berth.dev/arch";
}  // namespace annotation

/// In Go's names, as node labels have them.
struct Platform {
  /// Empty for any.
  std::string os;
  std::string architecture;
  std::string variant;

  auto operator<=>(const Platform&) const = default;
  /// "linux/arm/v7".
  [[nodiscard]] std::string text() const;
};

/// Reads an index entry's platform or an image's config, and folds aliases such as aarch64 as containerd does.
Platform decode_platform(JsonView object);

/// Checks "arm64", as a flag gives it.
Result<> check_architecture(std::string_view name);
/// Also takes the CPU level that all such nodes have: "amd64/v3".
Result<> check_architecture_and_level(std::string_view text);

/// A number that orders "v7", "v8" and "v8.2". Nothing for other kinds of variant.
std::optional<int> cpu_level(std::string_view variant);

/// What a registry said about an image.
struct ImagePlatforms {
  std::string image;
  /// Sorted.
  Result<std::vector<Platform>> platforms;
  /// The last good answer, standing in for one that did not come.
  bool stale = false;
  /// Whether it runs more than a shell when a pod names no command. Known only if that was asked.
  std::optional<bool> starts_by_itself;
  /// Empty if the registry lacks a part of the image.
  std::string digest;
};

}  // namespace berth::model
