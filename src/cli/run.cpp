#include <algorithm>
#include <array>
#include <cstdlib>
#include <set>

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/text.hpp"
#include "cli/arch/component.hpp"
#include "cli/flags.hpp"
#include "cli/history/source.hpp"
#include "control/operator.hpp"
#include "dashboard/dashboard.hpp"
#include "net/log.hpp"

namespace berth::cli {
namespace {

struct RunSettings {
  kube::ConfigChoice cluster;
  control::Options options;
  bool no_poll_restart = false;
  std::vector<std::string> components;
  ArchComponentOptions arch;
  /// Those of the arch component that were given.
  std::set<std::string> arch_flags;
  control::Endpoint dashboard;
  std::vector<std::string> dashboard_hosts;
  std::optional<history::Prices> prices;

  [[nodiscard]] bool runs(std::string_view component) const { return std::ranges::contains(components, component); }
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

/// By itself the allocator gives back only the top of its heap, so the memory of the largest burst would stay for good.
net::Task<> give_back_free_memory() {
  while (true) {
    co_await net::sleep(15s);
    ::malloc_trim(0);
  }
}

Flag address_flag(std::string name, std::string_view what, std::string usual, control::Endpoint* endpoint) {
  endpoint->address = std::move(usual);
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

/// In a pod the default is every interface, for probes and Services. Elsewhere it is loopback.
Flag endpoint_flag(std::string name, std::string_view what, int port, control::Endpoint* endpoint) {
  const std::string_view host = std::getenv("KUBERNETES_SERVICE_HOST") != nullptr ? "" : "127.0.0.1";
  return address_flag(std::move(name), what, formatted("{}:{}", host, port), endpoint);
}

Result<> check_arch(ArchComponentOptions& arch) {
  if (auto completed = complete(arch.settings); !completed) return completed;
  if (arch.certificate_folder.empty()) return {};
  const auto pair = admission::read_certificate_folder(arch.certificate_folder);
  return pair ? Result<>() : fail("--cert-dir: " + pair.error());
}

net::Task<Result<>> run_components(RunSettings settings, kube::Config cluster) {
  net::Scope tidying;
  tidying.spawn(give_back_free_memory());
  dashboard::Dashboard board(std::move(settings.dashboard_hosts));
  board.set_prices(std::move(settings.prices));
  if (settings.runs("pools")) {
    const auto served = board.serve(settings.dashboard);
    if (!served) co_return fail(served.error());
    if (*served) settings.options.observer = &board;
  }
  std::optional<ArchComponent> arch;
  if (settings.runs("arch")) {
    if (auto started = arch.emplace(std::move(settings.arch), cluster).start(); !started) co_return started;
    arch->accompany(settings.options);
  }
  Result<> outcome;
  if (settings.runs("pools")) {
    control::Operator berth(std::move(settings.options), std::move(cluster));
    outcome = co_await berth.run();
    board.close();
  } else {
    outcome = co_await arch->run_alone(settings.options.health, settings.options.metrics);
  }
  if (arch) co_await arch->drain();
  co_return outcome;
}

ExitCode run(RunSettings settings) {
  if (settings.components.empty()) {
    settings.components = {"pools", "arch"};
    // Pools always need their images looked up. The webhook needs rights and a registration, so it waits to be asked
    // for.
    if (settings.arch_flags.empty()) settings.arch.webhook.address = "0";
  }
  // The pools use that one too.
  settings.arch_flags.erase("--own-namespace");
  if (settings.runs("arch") || !settings.arch_flags.empty()) {
    if (const auto checked = check_arch(settings.arch); !checked) return complain(bad_usage, checked.error());
    if (!settings.runs("arch")) log::warning("the flags about architectures do nothing without the arch component");
  }

  const control::HistoryOptions& records = settings.options.history;
  if (const auto checked = history::check_location(records.location); !checked && !records.location.empty())
    return complain(bad_usage, "$BERTH_HISTORY: " + checked.error());
  if (history::is_http_url(records.location) && records.key_secret.empty())
    return complain(bad_usage, "--history with the URL of `berth serve-history` needs --history-key-secret");

  auto cluster = kube::load_config(settings.cluster);
  if (!cluster) return complain(bad_usage, cluster.error());
  raise_file_limit();
  settings.options.identity = host_name();
  settings.options.own_namespace = settings.arch.reach.own_namespace;
  settings.options.restart_polls = !settings.no_poll_restart;
  const auto outcome = net::run_until_done(run_components(std::move(settings), std::move(*cluster)));
  return outcome ? success : complain(failure, outcome.error());
}

void add_election_flags(Command& command, control::ElectionOptions* election) {
  command.add(toggle_flag("--leader-elect",
                          "Run the pools only while holding a Lease; every replica serves the webhooks",
                          &election->enabled));
  command.add(text_flag("--leader-elect-namespace", "NAME", "The Lease's namespace", &election->space));
  command.add(text_flag("--leader-elect-name", "NAME", "The Lease's name", &election->name));
  command.add(duration_flag("--leader-elect-lease-duration", "How long a silent leader keeps the Lease", 3s,
                            &election->lease_duration));
  command.add(text_flag("--advertise-host", "HOST", "Where other replicas reach this one, such as its pod's IP",
                        &election->host));
}

Flag checked(Flag flag, Check check) {
  flag.take = [check, take = flag.take](const std::string& text) {
    return check(text).and_then([&] { return take(text); });
  };
  return flag;
}

void add_history_flags(Command& command, control::Options* options) {
  control::HistoryOptions& records = options->history;
  command.add(
      history_flag("Keep job records in this SQLite file, or at this URL of PostgreSQL or of berth serve-history; by "
                   "default $BERTH_HISTORY, or else the latest 5,000 in memory",
                   &records.location));
  add_retention_flags(command, &records.keep, &records.most_records);
  command.add(endpoint_flag("--history-addr", "job records", 8084, &records.endpoint));
  command.add(text_flag("--history-key-secret", "NAME",
                        "The Secret, in --own-namespace, with the key that signs tickets. It is made if it is missing",
                        &records.key_secret));
  command.add(list_flag("--history-node-labels", "KEY", "The nodes' labels that records keep, for prices",
                        &records.node_labels));
  command.add(checked(text_flag("--cluster-name", "NAME",
                                "In records and traces; by default from the UID of kube-system", &records.cluster),
                      [](std::string_view name) -> Result<> {
                        return check_namespace(name) ? Result<>() : fail("use lower-case letters, digits and dashes");
                      }));
  command.add(
      checked(text_flag("--otlp-endpoint", "URL",
                        "Send a trace for each job there, over OTLP/HTTP; by default $OTEL_EXPORTER_OTLP_ENDPOINT",
                        &records.otlp_endpoint),
              [](std::string_view url) { return net::parse_url(url).transform([](const net::Url&) {}); }));
  Flag labels =
      list_flag("--job-metric-labels", "LABEL",
                "More labels on job metrics: job_name, job_workflow_name, job_workflow_ref or job_workflow_target",
                &options->job_metrics.labels);
  labels.choices = {"job_name", "job_workflow_name", "job_workflow_ref", "job_workflow_target"};
  command.add(std::move(labels));
  command.add(integer_flag("--job-metric-sets", "The most sets of those labels and the repository for one pool", 1,
                           &options->job_metrics.most_label_sets));
}

void add_arch_component_flags(Command& command, RunSettings* settings) {
  ArchComponentOptions& arch = settings->arch;
  Command group;
  add_arch_flags(group, &arch.settings);
  add_reach_flags(group, &arch.reach);
  group.add(endpoint_flag("--webhook-addr", "the admission webhook", 8443, &arch.webhook));
  group.add(
      duration_flag("--webhook-deadline", "How long a pod's admission may wait for registries", 10ms, &arch.deadline));
  group.add(text_flag("--cert-dir", "DIR", "Serve its tls.crt and tls.key, and issue no certificate",
                      &arch.certificate_folder));
  group.add(duration_flag("--cert-lifetime", "Of a certificate that Berth issues", 10s, &arch.certificate_lifetime));
  group.add(toggle_flag("--evict-incompatible-pods", "Evict a controller's pod from a node where its images cannot run",
                        &arch.evict));
  for (Flag& flag : group.flags) {
    flag.take = [settings, take = flag.take, name = flag.names](const std::string& value) {
      settings->arch_flags.insert(name);
      return take(value);
    };
    command.add(std::move(flag));
  }
}

}  // namespace

Command run_command() {
  const auto settings = std::make_shared<RunSettings>();
  control::Options& options = settings->options;
  Command command{.name = "run", .summary = "Run the operator", .action = [settings] { return run(*settings); }};
  add_cluster_flags(command, &settings->cluster);
  command.add(components_flag("What to run; by default both, with the webhook only if a flag of arch is given",
                              &settings->components));
  command.add(list_flag("-n,--namespaces,--namespace", "NAME", "Run the pools of these namespaces only",
                        &options.namespaces, check_namespace));
  command.add(endpoint_flag("--metrics-addr", "/metrics", 8080, &options.metrics));
  command.add(endpoint_flag("--health-probe-addr", "/healthz and /readyz", 8081, &options.health));
  command.add(endpoint_flag("--job-webhook-addr", "/webhooks/github", 8082, &options.job_webhook));
  // It asks for no password, so it stays on loopback in a pod too.
  command.add(address_flag("--dashboard-addr", "the dashboard", "127.0.0.1:8083", &settings->dashboard));
  command.add(list_flag("--dashboard-hosts", "HOST",
                        "Names that the dashboard answers to, besides localhost and addresses",
                        &settings->dashboard_hosts));
  command.add(prices_flag("--dashboard-prices", &settings->prices));
  command.add(toggle_flag("--no-poll-restart", "Never abandon a poll: a changed offer waits for the next one",
                          &settings->no_poll_restart));
  command.add(duration_flag("--stale-after", "Offer nothing after this long without word from the API server", 3s,
                            &options.stale_after));
  command.add(duration_flag("--new-pod-scale-up-delay",
                            "How old an unschedulable pod must be before a NodeGroup grows for it", 0s,
                            &options.new_pod_scale_up_delay));
  command.add(integer_flag("--registration-limit",
                           "How many runners GitHub registers for one scope in a window; 0 for any number", 0,
                           &options.registration_limit));
  command.add(duration_flag("--registration-window", "The length of that window", 1s, &options.registration_window));
  command.add(list_flag("--vaults", "URL", "The vaults at which a pool may have Berth sign in as itself",
                        &options.vaults.urls,
                        [](std::string_view url) { return net::parse_url(url).transform([](const net::Url&) {}); }));
  command.add(
      text_flag("--vault-token-file", "FILE",
                "A token of its service account for HashiCorp Vault alone. Azure gets $AZURE_FEDERATED_TOKEN_FILE",
                &options.vaults.token_file));
  add_history_flags(command, &options);
  add_arch_component_flags(command, settings.get());
  add_election_flags(command, &options.election);
  add_log_flags(command);
  return command;
}

}  // namespace berth::cli
