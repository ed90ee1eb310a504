#pragma once

#include <cstdlib>
#include <stdexcept>

#include "base/text.hpp"

namespace berth::e2e {

/// A file among the last release's packages, or in its archive.
inline std::string released(std::string_view name) {
  const char* folder = std::getenv("RELEASED");
  if (folder == nullptr) throw std::runtime_error("run this with ./dev test --upgrade");
  return formatted("{}/{}", folder, name);
}

}  // namespace berth::e2e
