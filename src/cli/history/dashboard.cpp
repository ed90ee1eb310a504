// `berth dashboard`: a link that opens the job records too.

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "cli/flags.hpp"
#include "cli/history/source.hpp"
#include "cli/output.hpp"
#include "cli/status/pools.hpp"
#include "net/loop.hpp"

namespace berth::cli {
namespace {

struct DashboardSettings {
  kube::ConfigChoice cluster;
  std::string space;
  std::string url = "http://127.0.0.1:8083/";
};

ExitCode print_link(const DashboardSettings& settings) {
  if (const auto url = net::parse_url(settings.url); !url) return complain(bad_usage, "--url: " + url.error());
  auto config = kube::load_config(settings.cluster);
  if (!config) return complain(bad_usage, config.error());
  kube::Client client(std::move(*config));
  const auto admission = net::run_until_done(seek_admission(&client, {.space = settings.space}));
  if (!admission) return complain(failure, admission.error());
  // A browser sends no fragment to the server, so no proxy logs it.
  print(formatted("{}#view=jobs&tickets={}\n", settings.url.substr(0, settings.url.find('#')),
                  percent_encode(join(admission->tickets, ","))));
  return success;
}

}  // namespace

Command dashboard_command() {
  const auto settings = std::make_shared<DashboardSettings>();
  Command command{.name = "dashboard",
                  .summary = "Print a link to the dashboard that opens the records of the pools that you may read",
                  .action = [settings] { return print_link(*settings); }};
  command.add(text_flag("--url", "URL", "Where you reach the dashboard", &settings->url));
  command.add(namespace_flag(&settings->space));
  add_cluster_flags(command, &settings->cluster);
  return command;
}

}  // namespace berth::cli
