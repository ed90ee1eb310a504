#pragma once

#include "admission/registration.hpp"
#include "arch/architecture.hpp"
#include "cli/command.hpp"
#include "registry/catalog.hpp"

namespace berth::cli {

/// What `berth run` and `berth arch` both take, so that they decide alike.
struct ArchSettings {
  arch::ArchPolicy policy;
  registry::CatalogOptions catalog;
};

void add_arch_flags(Command& command, ArchSettings* settings);
/// Checks the flags against each other, and reads the files that they name.
Result<> complete(ArchSettings& settings);

/// What `berth run` and `berth install` both take.
void add_reach_flags(Command& command, admission::Reach* reach);

/// A file of PEM certificates, which is appended to `pem`.
Flag certificates_flag(std::string names, std::string help, std::string* pem);

}  // namespace berth::cli
