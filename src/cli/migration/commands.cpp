#include "cli/command.hpp"

namespace berth::cli {

// Each is defined in the file of its name.
Command doctor_command();
Command import_command();
Command take_over_command();

std::vector<Command> migration_commands() {
  return {import_command(), take_over_command(), doctor_command()};
}

}  // namespace berth::cli
