#pragma once

#include <span>

#include "cli/input/import_input.hpp"

namespace berth::cli {

/// A warning for each field of a kustomization, Kustomize's or Flux's, that would change the object if it were run.
std::vector<std::string> unapplied_changes(const FileItem& object, std::span<const FileItem> items);

}  // namespace berth::cli
