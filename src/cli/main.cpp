#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

#include <CLI/CLI.hpp>
#include <unistd.h>

#include "base/text.hpp"
#include "base/version.hpp"
#include "cli/commands.hpp"
#include "net/log.hpp"
#include "net/server.hpp"

namespace berth::cli {
namespace {

std::string host_name() {
  std::array<char, 256> name{};
  return ::gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "berth";
}

void add_cluster_flags(CLI::App& command, kube::ConfigChoice& choice) {
  command.add_option("--kubeconfig", choice.kubeconfig, "A kubeconfig file; by default as kubectl finds one")
      ->type_name("FILE");
  command.add_option("--context", choice.context, "The kubeconfig context to use")->type_name("NAME");
}

/// In a pod the default is every interface, for probes and Services. Elsewhere it is loopback.
void add_endpoint_flag(CLI::App& command, const std::string& flag, control::Endpoint& endpoint, int port,
                       std::string_view what) {
  endpoint.address = formatted("{}:{}", std::getenv("KUBERNETES_SERVICE_HOST") != nullptr ? "" : "127.0.0.1", port);
  const auto take = [flag, &endpoint](const std::string& address) {
    if (const auto parsed = net::parse_listen_address(address); !parsed && address != "0")
      throw CLI::ValidationError(flag, parsed.error());
    endpoint = {.address = address, .required = true};
  };
  command.add_option_function<std::string>(flag, take, formatted("Where to serve {}; 0 for nowhere", what))
      ->type_name("ADDRESS")
      ->default_str(endpoint.address);
}

void add_run_flags(CLI::App& command, control::Options& options) {
  const auto take_namespaces = [&options](const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      if (name.empty() || name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos) {
        throw CLI::ValidationError("--namespaces",
                                   formatted("\"{}\" is not the name of a namespace", printable(name, 70)));
      }
      if (!std::ranges::contains(options.namespaces, name)) options.namespaces.push_back(name);
    }
  };
  const auto take_stale_after = [&options](const std::string& text) {
    const auto duration = parse_duration(text);
    if (!duration || *duration < 3s)
      throw CLI::ValidationError("--stale-after", duration ? "must be at least 3s" : duration.error());
    options.stale_after = *duration;
  };
  command
      .add_option_function<std::vector<std::string>>("-n,--namespaces,--namespace", take_namespaces,
                                                     "Run the pools of these namespaces only")
      ->delimiter(',')
      ->type_name("NAME,…");
  add_endpoint_flag(command, "--metrics-addr", options.metrics, 8080, "/metrics");
  add_endpoint_flag(command, "--health-probe-addr", options.health, 8081, "/healthz and /readyz");
  add_endpoint_flag(command, "--job-webhook-addr", options.job_webhook, 8082, "/webhooks/github");
  command.add_flag_callback(
      "--no-poll-restart", [&options] { options.restart_polls = false; },
      "Never abandon a poll: a changed offer waits for the next one");
  command
      .add_option_function<std::string>("--stale-after", take_stale_after,
                                        "Offer nothing after this long without word from the API server")
      ->type_name("DURATION")
      ->default_str(format_duration(options.stale_after));
  const auto take_delay = [&options](const std::string& text) {
    const auto duration = parse_duration(text);
    if (!duration || *duration < 0s)
      throw CLI::ValidationError("--new-pod-scale-up-delay", duration ? "must not be negative" : duration.error());
    options.new_pod_scale_up_delay = *duration;
  };
  command
      .add_option_function<std::string>("--new-pod-scale-up-delay", take_delay,
                                        "How old an unschedulable pod must be before a NodeGroup grows for it")
      ->type_name("DURATION")
      ->default_str("0s");
}

int dispatch(int argc, char** argv) {
  CLI::App app("Runs GitHub Actions runners on Kubernetes, and takes a job only when there is room to run it.",
               "berth");
  app.set_version_flag("--version", formatted("berth {}", version()));
  app.require_subcommand(1);
  kube::ConfigChoice choice;

  CLI::App& install_command = *app.add_subcommand("install", "Apply the CRD and the priority classes");
  add_cluster_flags(install_command, choice);
  const CLI::Option& print_only = *install_command.add_flag("--print", "Print them as YAML instead");

  CLI::App& run_command = *app.add_subcommand("run", "Run the operator");
  control::Options options{.identity = host_name()};
  std::string level = "info";
  std::string format = "text";
  const std::vector<std::string> levels{"debug", "info", "warning", "error"};
  add_cluster_flags(run_command, choice);
  add_run_flags(run_command, options);
  run_command.add_option("--log-level", level, "The least that is logged")
      ->check(CLI::IsMember(levels))
      ->capture_default_str();
  run_command.add_option("--log-format", format, "How lines are written")
      ->check(CLI::IsMember({"text", "json"}))
      ->capture_default_str();

  try {
    app.parse(argc, argv);
  } catch (const CLI::RequiredError&) {
    const std::string given = argc > 1 ? formatted("no command named \"{}\"\n", printable(argv[1], 40)) : "";
    return complain(bad_usage, (given.empty() ? "a command is needed\n" : given) + app.help());
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? success : bad_usage;
  }
  log::configure(static_cast<log::Level>(std::ranges::find(levels, level) - levels.begin()),
                 format == "json" ? log::Format::json : log::Format::text);

  if (print_only) {
    print_manifests();
    return success;
  }
  auto cluster = kube::load_config(choice);
  if (!cluster) return complain(bad_usage, cluster.error());
  return install_command ? install(*cluster) : run(std::move(*cluster), std::move(options));
}

}  // namespace

ExitCode complain(ExitCode code, std::string_view message) {
  std::fputs(formatted("berth: {}\n", message).c_str(), stderr);
  return code;
}

}  // namespace berth::cli

int main(int argc, char** argv) {
  return berth::cli::dispatch(argc, argv);
}
