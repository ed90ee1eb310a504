// `berth explain`: what limits a pool now, and what would lift that; or what became of a job.

#include <algorithm>

#include "base/text.hpp"
#include "cli/flags.hpp"
#include "cli/history/explain_job.hpp"
#include "cli/history/source.hpp"
#include "cli/output.hpp"
#include "cli/status/pools.hpp"
#include "manifest/blueprint.hpp"
#include "model/schema.hpp"

namespace berth::cli {
namespace {

struct ExplainSettings {
  kube::ConfigChoice cluster;
  std::string pool;
  std::string location;
  std::string space;
  std::string format;
};

struct Cluster {
  model::Nodes nodes;
  plan::NodeUse use;
  /// Of the pools that are asked about, by book.
  std::map<model::Key, std::vector<std::pair<model::Pod, model::PodShape>>> pods;

  void add_pod(JsonView object) {
    model::Pod pod = model::decode_pod(object);
    if (pod.occupies_node()) use[pod.node] += with_pod_slot(pod.requests);
    if (const auto book = pods.find({pod.key.space, pod.pool}); book != pods.end())
      book->second.emplace_back(std::move(pod), model::decode_shape(object["spec"]));
  }

  [[nodiscard]] std::vector<explain::NodeRoom> rooms() const {
    std::vector<explain::NodeRoom> all;
    for (const auto& [name, node] : nodes) {
      const auto taken = use.find(name);
      all.push_back({&node, taken == use.end() ? node.allocatable : node.allocatable - taken->second});
    }
    return all;
  }
};

net::Task<std::expected<void, kube::Error>> read_cluster(kube::Client* client, Cluster* cluster) {
  const auto add_node = [cluster](JsonView object) {
    cluster->nodes.insert_or_assign(object["metadata"]["name"].string(), model::decode_node(object));
  };
  const auto add_pod = [cluster](JsonView object) { cluster->add_pod(object); };
  const auto listed = co_await list_each(client, kube::nodes.collection(""), add_node);
  if (!listed) co_return listed;
  co_return co_await list_each(client, kube::pods.collection(""), add_pod);
}

std::string in_words(const explain::Finding& finding) {
  std::string text;
  std::vector<std::vector<std::string>> rows{{"NODES", "CAUSE", "SUCH AS"}};
  for (const explain::NodeCause& cause : finding.nodes)
    rows.push_back({std::to_string(cause.count), cause.predicate(), join(cause.examples, ", ")});
  if (rows.size() > 1) text += to_table(rows);
  if (!finding.detail.empty()) text += finding.detail + "\n";
  text += finding.health == explain::Health::ok ? "What to do:\n" : "What would lift it:\n";
  for (const std::string& remedy : finding.remedies) text += formatted("  - {}\n", remedy);
  return indented(text);
}

std::string in_words(const ReportedPool& pool, const explain::Explanation& explanation) {
  std::string text = formatted("{} {} ({})\n{}\n", pool.spec.workers ? "WorkerPool" : "RunnerPool", pool.key.text(),
                               to_text(explanation.health), explanation.summary);
  if (const std::string share = pool.status.share.text(); !share.empty() && explanation.is_current)
    text += share + "\n";
  for (const explain::Finding& finding : explanation.findings) {
    const bool is_in_summary = &finding == &explanation.findings.front() && finding.health != explain::Health::ok;
    text += formatted("\n{}{}\n{}", finding.reason, is_in_summary ? "" : ": " + finding.message, in_words(finding));
  }
  return text;
}

/// `cluster` is null if it could not be read.
void print_explanations(const std::vector<ReportedPool>& pools, const Leases& lapsed, const Cluster* cluster,
                        std::string_view format) {
  const std::vector<explain::NodeRoom> rooms = cluster != nullptr ? cluster->rooms() : std::vector<explain::NodeRoom>();
  std::vector<std::string> texts;
  JsonArray described;
  for (const ReportedPool& pool : pools) {
    const manifest::Owner owner{.key = pool.key, .has_workers = pool.spec.workers.has_value()};
    const model::SlotShape shape = manifest::draw_blueprint(pool.spec, owner, {}).shape;
    explain::Evidence evidence = pool.evidence(lapsed);
    if (cluster != nullptr) {
      evidence.shape = &shape;
      evidence.nodes = &rooms;
      for (const auto& [pod, admitted] : cluster->pods.at(pool.book()))
        evidence.pods.push_back({&pod, pod.created - pod.waited, admitted});
    }
    const explain::Explanation explanation = explain::explain(evidence, net::wall_time());
    texts.push_back(in_words(pool, explanation));
    described.emplace_back(explain::describe_pool(pool.key, evidence, explanation));
  }
  print(format == "table" ? join(texts, "\n") : to_format(JsonObject{{"pools", std::move(described)}}, format));
}

ExitCode explain_pool(ExplainSettings settings) {
  if (const auto slash = settings.pool.find('/'); slash != std::string::npos) {
    const std::string space = settings.pool.substr(0, slash);
    if (const auto checked = check_namespace(space); !checked) return complain(bad_usage, checked.error());
    if (!settings.space.empty() && settings.space != space)
      return complain(bad_usage, formatted("the pool is named in {}, but --namespace is {}", space, settings.space));
    settings.space = space;
    settings.pool.erase(0, slash + 1);
  }
  auto config = kube::load_config(settings.cluster);
  if (!config) return complain(bad_usage, config.error());
  kube::Client client(std::move(*config));
  auto pools = net::run_until_done(list_pools(&client, settings.space));
  if (!pools) return complain(failure, pools.error());

  std::vector<std::string> names;
  for (const ReportedPool& pool : *pools) names.push_back(pool.key.name);
  std::erase_if(*pools, [&](const ReportedPool& pool) { return pool.key.name != settings.pool; });
  if (pools->empty()) {
    return complain(bad_usage, formatted("there is no pool named \"{}\"{}{}", printable(settings.pool, 70),
                                         settings.space.empty() ? "" : " in " + settings.space,
                                         model::suggestion(settings.pool, names)));
  }

  Cluster cluster;
  for (const ReportedPool& pool : *pools) cluster.pods[pool.book()] = {};
  const auto read = net::run_until_done(read_cluster(&client, &cluster));
  // Somebody whose rights end at their namespace still gets what the status says.
  if (!read)
    complain(failure, "nodes are not counted, as they or their pods cannot be listed: " + read.error().message);
  if (!read && read.error().status != 403) return failure;
  const Leases lapsed = net::run_until_done(lapsed_among(&client, leases_of(*pools)));
  print_explanations(*pools, lapsed, read ? &cluster : nullptr, settings.format);
  return success;
}

/// A pool may be named like a run or a runner. With a store at hand, a cluster that does not answer is not waited for.
bool is_a_pool(const ExplainSettings& settings) {
  auto config = kube::load_config(settings.cluster);
  if (!config) return false;
  kube::Client client(std::move(*config));
  const std::vector<std::string> name = split(settings.pool, '/');
  std::optional<Result<std::vector<ReportedPool>>> pools;
  net::run_until_done(
      net::within(settings.location.empty() ? 30s : 2s,
                  net::store_result(list_pools(&client, name.size() > 1 ? name.front() : settings.space), &pools)));
  return pools && *pools &&
         std::ranges::any_of(**pools, [&](const ReportedPool& it) { return it.key.name.text() == name.back(); });
}

ExitCode explain_subject(const ExplainSettings& settings) {
  const auto job = history::parse_reference(settings.pool);
  if (!job) return complain(bad_usage, job.error());
  if (!*job || ((*job)->host.empty() && is_a_pool(settings))) return explain_pool(settings);
  return explain_job({**job, settings.location, settings.cluster, settings.space, settings.format});
}

}  // namespace

Command explain_command() {
  const auto settings = std::make_shared<ExplainSettings>();
  Command command{.name = "explain",
                  .summary = "Say what limits a pool now, or why a job waits, was slow or died",
                  .action = [settings] { return explain_subject(*settings); }};
  Flag pool =
      text_flag("POOL_OR_JOB", "",
                "A pool, as NAME or NAMESPACE/NAME; or the URL of a run or a job, a run's ID or a runner's name",
                &settings->pool);
  pool.required = true;
  command.add(std::move(pool));
  command.add(reading_history_flag(&settings->location));
  command.add(namespace_flag(&settings->space));
  command.add(output_flag({"table", "json", "yaml"}, &settings->format));
  add_cluster_flags(command, &settings->cluster);
  return command;
}

}  // namespace berth::cli
