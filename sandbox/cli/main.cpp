#include <cstdio>

#include <CLI/CLI.hpp>

#include "base/text.hpp"
#include "base/version.hpp"
#include "sandbox/cli/daemon.hpp"
#include "sandbox/cli/remote.hpp"
#include "sandbox/cli/system.hpp"

namespace berth::sandbox {
namespace {

using Words = std::vector<std::string>;
using Outcome = std::expected<void, CommandError>;

struct Arguments {
  std::string dir;
  std::int64_t owner = 0;
  bool github_tls = false;
  bool fleet = false;
  Words switches;

  std::string name;
  std::string cpu;
  std::string memory;
  std::int64_t pods = 110;
  Words labels;
  Words taints;
  Words resources;
  std::string boot_time = "5s";

  std::int64_t count = 1;
  std::string duration = "1s";
  bool container = false;
  std::int64_t steps = 0;
  std::int64_t services = 0;
  std::string scope;

  std::string output;
  bool watch = false;
  std::string timeout;
};

std::unexpected<CommandError> misuse(std::string message) {
  return std::unexpected(CommandError{bad_usage, std::move(message)});
}

Outcome to_outcome(const Result<>& result) {
  return result ? Outcome() : std::unexpected(CommandError{failure, result.error()});
}

Outcome post(const Arguments& arguments, const std::string& path, const JsonObject& body) {
  return call_sandbox(arguments.dir, path, body).transform([](const Json&) {});
}

/// Of words that the parser has checked.
StringMap pairs(const Words& words) {
  StringMap map;
  for (const std::string& word : words) map[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
  return map;
}

Outcome run_up(const Arguments& arguments) {
  const auto settings = with_changes({}, pairs(arguments.switches));
  if (!settings) return misuse(settings.error());
  const auto owner = static_cast<pid_t>(arguments.owner);
  if (arguments.owner != 0 && (owner != arguments.owner || !process_start_time(owner))) {
    return misuse(formatted("--owner: no process has the ID {}", arguments.owner));
  }
  return to_outcome(up({.dir = arguments.dir,
                        .owner = owner,
                        .github_tls = arguments.github_tls,
                        .fleet = arguments.fleet,
                        .settings = *settings}));
}

JsonObject node_of(const Arguments& arguments) {
  return {{"name", arguments.name},
          {"cpu", arguments.cpu},
          {"memory", arguments.memory},
          {"pods", arguments.pods},
          {"resources", to_json(pairs(arguments.resources))},
          {"labels", to_json(pairs(arguments.labels))},
          {"taints", to_json(arguments.taints)}};
}

Outcome run_node(const Arguments& arguments) {
  return post(arguments, "/nodes", node_of(arguments));
}

Outcome run_machines(const Arguments& arguments) {
  JsonObject body = node_of(arguments);
  body["bootTime"] = arguments.boot_time;
  return post(arguments, "/machine-deployments", body);
}

Outcome run_jobs(const Arguments& arguments) {
  return post(arguments, "/jobs",
              {{"labels", to_json(arguments.labels)},
               {"count", arguments.count},
               {"duration", arguments.duration},
               {"container", arguments.container},
               {"steps", arguments.steps},
               {"services", arguments.services},
               {"scope", arguments.scope}});
}

Outcome run_report(const Arguments& arguments) {
  if (!arguments.watch) {
    return call_sandbox(arguments.dir, "/report").transform([](const Json& all) { std::puts(to_text(all).c_str()); });
  }
  if (arguments.timeout.empty()) return watch_progress(arguments.dir, std::nullopt);
  const auto timeout = parse_duration(arguments.timeout);
  return timeout ? watch_progress(arguments.dir, *timeout) : misuse("--timeout: " + timeout.error());
}

Outcome run_set(const Arguments& arguments) {
  if (!arguments.switches.empty()) return post(arguments, "/settings", to_json(pairs(arguments.switches)));
  return call_sandbox(arguments.dir, "/settings").transform([](const Json& all) {
    for (const auto& [name, value] : JsonView(all).string_map()) std::puts(formatted("{}={}", name, value).c_str());
  });
}

Outcome run_down(const Arguments& arguments) {
  return to_outcome(down(arguments.dir));
}

int run(int count, char** words) {
  CLI::App app("A throw-away Kubernetes cluster with simulated nodes, and a stand-in for GitHub.", "berth-sandbox");
  app.set_version_flag("--version", std::string(version()));
  app.require_subcommand(1);
  Arguments arguments;
  Outcome outcome;
  const auto command = [&](const char* name, const char* purpose, Outcome (*action)(const Arguments&)) {
    CLI::App* added = app.add_subcommand(name, purpose);
    added->add_option("--dir", arguments.dir, "The sandbox's folder")->required();
    return added->callback([&, action] { outcome = action(arguments); });
  };
  const CLI::Validator is_pair(
      [](const std::string& word) { return word.contains('=') ? "" : formatted("\"{}\" is not NAME=VALUE", word); },
      "NAME=VALUE");

  CLI::App* start = command("up", "Start a sandbox with no nodes, and return when it is ready", run_up);
  start->add_option("--owner", arguments.owner, "End the sandbox when the process with this ID ends");
  start->add_flag("--github-tls", arguments.github_tls, "Serve GitHub over TLS, with a CA of its own");
  start->add_flag("--fleet", arguments.fleet,
                  "For thousands of nodes: no heartbeats, and no node-lifecycle controller");
  start->add_option("--set", arguments.switches, "Set a switch")->check(is_pair);

  CLI::App* machines =
      command("machines", "Add a MachineDeployment whose machines become simulated nodes", run_machines);
  for (CLI::App* node : {command("node", "Add a simulated node", run_node), machines}) {
    node->add_option("--name", arguments.name, "Its name")->required();
    node->add_option("--cpu", arguments.cpu, "Allocatable CPU, such as 4")->required();
    node->add_option("--memory", arguments.memory, "Allocatable memory, such as 16Gi")->required();
    node->add_option("--pods", arguments.pods, "The most pods that it runs (default 110)");
    node->add_option("--resource", arguments.resources, "Another resource, such as example.com/gpu=8")->check(is_pair);
    node->add_option("--label", arguments.labels, "A label")->check(is_pair);
    node->add_option("--taint", arguments.taints, "A taint, as KEY=VALUE:EFFECT");
  }
  machines->add_option("--boot-time", arguments.boot_time, "From a Machine to its Ready node (default 5s)");

  CLI::App* jobs = command("jobs", "Queue jobs at GitHub", run_jobs);
  jobs->add_option("--label", arguments.labels, "A runs-on label")->required();
  jobs->add_option("--count", arguments.count, "How many (default 1)");
  jobs->add_option("--duration", arguments.duration, "How long each runs (default 1s)");
  jobs->add_flag("--container", arguments.container, "Give each a job container");
  jobs->add_option("--steps", arguments.steps, "Container steps in each");
  jobs->add_option("--services", arguments.services, "Service containers in each");
  jobs->add_option("--scope", arguments.scope, "ORGANISATION, OWNER/REPOSITORY or enterprises/NAME (default: any)");

  CLI::App* report = command("report", "Print what GitHub has seen, as JSON", run_report);
  CLI::Option* watch = report->add_flag("--watch", arguments.watch, "Show progress until no job is left");
  report->add_option("--timeout", arguments.timeout, "Fail if jobs are left after this long")->needs(watch);
  report->add_option("-o,--output", arguments.output, "The format")->check(CLI::IsMember({"json"}))->excludes(watch);

  command("set", "Change switches, or list them all", run_set)
      ->add_option("switches", arguments.switches, "The switches to change")
      ->check(is_pair);
  command("down", "End every process that up started", run_down);

  try {
    app.parse(count, words);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? success : bad_usage;
  }
  if (outcome) return success;
  std::fputs(formatted("berth-sandbox: {}\n", outcome.error().message).c_str(), stderr);
  return outcome.error().code;
}

}  // namespace
}  // namespace berth::sandbox

int main(int count, char** words) {
  return berth::sandbox::run(count, words);
}
