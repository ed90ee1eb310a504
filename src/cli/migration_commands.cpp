#include "cli/command.hpp"

namespace berth::cli {

std::vector<Command> migration_commands() {
  return {};
}

}  // namespace berth::cli
