// `berth status`: every pool on one line.

#include <unistd.h>

#include "base/text.hpp"
#include "cli/flags.hpp"
#include "cli/output.hpp"
#include "cli/status/pools.hpp"
#include "kube/watch.hpp"

namespace berth::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;
using Pools = std::map<model::Key, ReportedPool>;

constexpr std::size_t max_cause_length = 72;
/// Pools change in flurries.
constexpr Duration redraw_spacing = 200ms;
constexpr Duration lease_spacing = 5s;
constexpr std::string_view clear_screen = "\x1b[H\x1b[2J";

struct StatusSettings {
  kube::ConfigChoice cluster;
  std::string space;
  std::string format;
  bool watch = false;
};

std::vector<std::string> figures_of(const ReportedPool& pool) {
  const explain::PoolStatus& status = pool.status;
  std::vector<std::string> figures;
  if (pool.spec.workers) {
    figures = {formatted("{}/{}", status.running, pool.spec.workers->replicas)};
  } else {
    figures = {status.queued ? std::to_string(*status.queued) : "?", std::to_string(status.running),
               std::to_string(status.offered)};
  }
  figures.push_back(formatted("{}/{}", status.reserved, status.wanted));
  figures.push_back(status.ceiling ? std::to_string(*status.ceiling) : "-");
  figures.push_back(status.share.fair ? formatted("{}/{}", status.share.used, *status.share.fair) : "?");
  return figures;
}

std::vector<std::string> row_of(const ReportedPool& pool, const explain::Explanation& explanation) {
  std::vector<std::string> row{pool.key.space, pool.key.name, std::string(to_text(explanation.health))};
  for (const std::string& figure : figures_of(pool)) row.push_back(explanation.is_current ? figure : "?");
  row.push_back(explanation.findings.empty() ? "" : printable(explanation.findings.front().message, max_cause_length));
  return row;
}

std::string as_tables(const Pools& pools, const Leases& lapsed, const std::string& space) {
  if (pools.empty()) return space.empty() ? "There are no pools.\n" : formatted("There are no pools in {}.\n", space);
  Rows runners{
      {"NAMESPACE", "RUNNERPOOL", "STATE", "QUEUED", "RUNNING", "OFFERED", "RESERVED", "CEILING", "USED/FAIR", "WHY"}};
  Rows workers{{"NAMESPACE", "WORKERPOOL", "STATE", "READY", "RESERVED", "CEILING", "USED/FAIR", "WHY"}};
  explain::Health worst = explain::Health::deleting;
  std::string hint;
  for (const auto& [book, pool] : pools) {
    const explain::Explanation explanation = explain::explain(pool.evidence(lapsed), net::wall_time());
    (pool.spec.workers ? workers : runners).push_back(row_of(pool, explanation));
    if (explanation.health <= worst) continue;
    worst = explanation.health;
    hint = formatted("For the causes and what would lift them: berth explain {}\n", pool.key.text());
  }
  std::vector<std::string> parts;
  if (runners.size() > 1) parts.push_back(to_table(runners));
  if (workers.size() > 1) parts.push_back(to_table(workers));
  if (!hint.empty()) parts.push_back(hint);
  return join(parts, "\n");
}

std::string render(const Pools& pools, const Leases& lapsed, const StatusSettings& settings) {
  if (settings.format == "table") return as_tables(pools, lapsed, settings.space);
  JsonArray described;
  for (const auto& [book, pool] : pools) {
    const explain::Evidence evidence = pool.evidence(lapsed);
    described.emplace_back(explain::describe_pool(pool.key, evidence, explain::explain(evidence, net::wall_time())));
  }
  return to_format(JsonObject{{"pools", std::move(described)}}, settings.format);
}

/// Prints the pools again whenever that would read differently.
class Follower {
 public:
  Follower(kube::Client* client, StatusSettings settings, Leases lapsed)
      : settings_(std::move(settings)), lapsed_(std::move(lapsed)) {
    for (const kube::Resource resource : pool_resources) {
      const auto keep = [this, resource](JsonView object, bool) {
        ReportedPool pool = read_reported_pool(resource, object);
        const model::Key book = pool.book();
        pools_.insert_or_assign(book, std::move(pool));
        touch();
      };
      const auto drop = [this, resource](const model::Key& key) {
        const bool has_workers = resource.plural == kube::worker_pools.plural;
        pools_.erase({key.space, has_workers ? model::worker_book(key.name) : key.name.text()});
        touch();
      };
      watches_.emplace_back(client, kube::WatchOptions{.resource = resource,
                                                       .space = settings_.space,
                                                       .on_object = keep,
                                                       .on_removal = drop,
                                                       .on_health = [this] { touch(); }});
    }
    checking_.spawn(check_leases(client));
  }

 private:
  /// A Lease or a status lapses with no event to tell of it.
  net::Task<> check_leases(kube::Client* client) {
    while (true) {
      co_await net::sleep(lease_spacing);
      lapsed_ = co_await lapsed_among(client, leases_of(std::views::values(pools_)));
      touch();
    }
  }

  void touch() {
    if (!redraw_.due()) redraw_.after(redraw_spacing, [this] { redraw(); });
  }

  void redraw() {
    for (const kube::Watch& watch : watches_) {
      if (watch.consistent() && watch.fresh()) continue;
      if (!shown_.empty() && !watch.fresh()) {
        complain(failure, "the figures above are out of date; trying again. " + watch.problem());
        shown_.clear();
      }
      return;
    }
    std::string text = render(pools_, lapsed_, settings_);
    if (text == shown_) return;
    shown_ = std::move(text);
    if (settings_.format == "table") {
      const bool is_terminal = ::isatty(STDOUT_FILENO) == 1;
      print(formatted("{}{}\n{}\n", is_terminal ? clear_screen : "", format_time(net::wall_time()), shown_));
    } else {
      print((settings_.format == "yaml" ? "---\n" : "") + shown_);
    }
  }

  StatusSettings settings_;
  Leases lapsed_;
  Pools pools_;
  std::string shown_;
  net::Timer redraw_;
  std::list<kube::Watch> watches_;
  net::Scope checking_;
};

ExitCode show_status(const StatusSettings& settings) {
  auto cluster = kube::load_config(settings.cluster);
  if (!cluster) return complain(bad_usage, cluster.error());
  kube::Client client(std::move(*cluster));
  // A watch would retry for ever, so this also makes a wrong cluster or a missing right fail at once.
  auto listed = net::run_until_done(list_pools(&client, settings.space));
  if (!listed) return complain(failure, listed.error());
  const Leases lapsed = net::run_until_done(lapsed_among(&client, leases_of(*listed)));
  if (settings.watch) {
    Follower follower(&client, settings, lapsed);
    net::run_until_done(net::termination_signal());
    return success;
  }
  Pools pools;
  for (const ReportedPool& pool : *listed) pools.emplace(pool.book(), pool);
  print(render(pools, lapsed, settings));
  return success;
}

}  // namespace

Command status_command() {
  const auto settings = std::make_shared<StatusSettings>();
  Command command{.name = "status", .summary = "Show each pool at a glance", .action = [settings] {
                    return show_status(*settings);
                  }};
  command.add(namespace_flag(&settings->space));
  command.add(toggle_flag("-w,--watch", "Print again at each change, until interrupted", &settings->watch));
  command.add(output_flag({"table", "json", "yaml"}, &settings->format));
  add_cluster_flags(command, &settings->cluster);
  return command;
}

}  // namespace berth::cli
