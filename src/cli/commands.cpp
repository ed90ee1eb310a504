#include "cli/command.hpp"

namespace berth::cli {

// Each is defined in the file of its name.
Command arch_command();
Command install_command();
Command plan_command();
Command render_command();
Command run_command();

std::vector<Command> commands() {
  return {install_command(), run_command(), plan_command(), render_command(), arch_command()};
}

}  // namespace berth::cli
