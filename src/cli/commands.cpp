#include "cli/command.hpp"

namespace berth::cli {

// Each is defined in the file of its name.
Command advise_command();
Command arch_command();
Command dashboard_command();
Command explain_command();
Command install_command();
Command jobs_command();
Command plan_command();
Command render_command();
Command run_command();
Command serve_history_command();
Command simulate_command();
Command status_command();
Command usage_command();
std::vector<Command> migration_commands();

std::vector<Command> commands() {
  std::vector<Command> all{install_command(),      run_command(),    status_command(),   explain_command(),
                           jobs_command(),         usage_command(),  advise_command(),   dashboard_command(),
                           plan_command(),         render_command(), simulate_command(), arch_command(),
                           serve_history_command()};
  for (Command& command : migration_commands()) {
    all.push_back(std::move(command));
  }
  return all;
}

}  // namespace berth::cli
