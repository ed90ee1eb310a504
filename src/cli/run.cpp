#include <array>
#include <cstdlib>

#include <sys/resource.h>
#include <unistd.h>

#include "base/text.hpp"
#include "cli/flags.hpp"
#include "control/operator.hpp"

namespace berth::cli {
namespace {

struct Settings {
  kube::ConfigChoice cluster;
  control::Options options;
  bool no_poll_restart = false;
};

std::string host_name() {
  std::array<char, 256> name{};
  return ::gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "berth";
}

/// Over HTTP/1.1 each pool's poll and each watch takes a socket, and the usual soft limit is 1,024.
void raise_file_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

/// In a pod the default is every interface, for probes and Services. Elsewhere it is loopback.
Flag endpoint_flag(std::string name, std::string_view what, int port, control::Endpoint* endpoint) {
  endpoint->address = formatted("{}:{}", std::getenv("KUBERNETES_SERVICE_HOST") != nullptr ? "" : "127.0.0.1", port);
  return {.names = std::move(name),
          .value_name = "ADDRESS",
          .help = formatted("Where to serve {}; 0 for nowhere", what),
          .shown_default = endpoint->address,
          .take = [endpoint](const std::string& address) -> Result<> {
            if (const auto parsed = net::parse_listen_address(address); !parsed && address != "0")
              return fail(parsed.error());
            *endpoint = {.address = address, .required = true};
            return {};
          }};
}

ExitCode run(Settings settings) {
  auto cluster = kube::load_config(settings.cluster);
  if (!cluster) return complain(bad_usage, cluster.error());
  raise_file_limit();
  settings.options.identity = host_name();
  settings.options.restart_polls = !settings.no_poll_restart;
  control::Operator berth(std::move(settings.options), std::move(*cluster));
  const auto outcome = net::run_until_done(berth.run());
  return outcome ? success : complain(failure, outcome.error());
}

}  // namespace

Command run_command() {
  const auto settings = std::make_shared<Settings>();
  control::Options& options = settings->options;
  Command command{.name = "run", .summary = "Run the operator", .action = [settings] { return run(*settings); }};
  add_cluster_flags(command, &settings->cluster);
  command.add(list_flag("-n,--namespaces,--namespace", "NAME", "Run the pools of these namespaces only",
                        &options.namespaces, check_namespace));
  command.add(endpoint_flag("--metrics-addr", "/metrics", 8080, &options.metrics));
  command.add(endpoint_flag("--health-probe-addr", "/healthz and /readyz", 8081, &options.health));
  command.add(endpoint_flag("--job-webhook-addr", "/webhooks/github", 8082, &options.job_webhook));
  command.add(toggle_flag("--no-poll-restart", "Never abandon a poll: a changed offer waits for the next one",
                          &settings->no_poll_restart));
  command.add(duration_flag("--stale-after", "Offer nothing after this long without word from the API server", 3s,
                            &options.stale_after));
  command.add(duration_flag("--new-pod-scale-up-delay",
                            "How old an unschedulable pod must be before a NodeGroup grows for it", 0s,
                            &options.new_pod_scale_up_delay));
  add_log_flags(command);
  return command;
}

}  // namespace berth::cli
