#include "cli/doctor/doctor.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "cli/flags.hpp"
#include "cli/input/import_input.hpp"
#include "cli/input/object_check.hpp"
#include "cli/output.hpp"
#include "cli/status/lease.hpp"
#include "control/report/conditions.hpp"
#include "kube/watch.hpp"

namespace berth::cli {
namespace {

using Verdict = Finding::Verdict;

struct Examiner {
  std::string_view name;
  net::Task<Findings> (*run)(const Examination*);
  bool is_for_pools;
};

constexpr std::array examiners{
    Examiner{"crds", check_definitions, true},        Examiner{"rbac", check_rights, false},
    Examiner{"leader", check_leader, true},           Examiner{"priorities", check_priorities, true},
    Examiner{"autoscalers", check_autoscalers, true}, Examiner{"credentials", check_credentials, true},
    Examiner{"github", check_github, true},           Examiner{"registry", check_registries, true},
    Examiner{"webhook", check_webhooks, false}};

/// In the order of Verdict.
constexpr std::array<std::string_view, 4> verdict_names{"ok", "skipped", "warning", "failed"};
constexpr kube::Resource node_groups{kube::runner_pools.group_path, "nodegroups"};

/// By the name of the check.
using Report = std::vector<std::pair<std::string_view, Finding>>;

model::DecodedSpec decode(std::string_view kind, JsonView pool) {
  return kind == "WorkerPool" ? model::decode_worker_spec(pool) : model::decode_pool_spec(pool);
}

std::expected<std::vector<ExaminedPool>, ExitCode> read_pools(const DoctorSettings& settings) {
  std::deque<SourceFile> files;
  const auto items = read_items(settings.files, files);
  if (!items) return std::unexpected(items.error());
  std::vector<ExaminedPool> pools;
  std::vector<std::string> mistakes;
  for (const FileItem& item : *items) {
    for (const model::FieldError& error : check_object(item.kind, item.content))
      mistakes.push_back(formatted("{}: {}: {}", item.place_of(error.path), error.path, error.detail));
    if (item.kind != "RunnerPool" && item.kind != "WorkerPool") continue;
    model::Key key = kube::key_of(item.content);
    if (key.space.empty()) key.space = settings.namespaces.size() == 1 ? settings.namespaces.front() : "default";
    pools.push_back({key, decode(item.kind, item.content).spec});
  }
  if (!mistakes.empty()) return std::unexpected(refuse_input(mistakes));
  if (pools.empty() && !settings.files.empty())
    return std::unexpected(
        complain(bad_usage, "there is no RunnerPool or WorkerPool in " + join(settings.files, ", ")));
  return pools;
}

net::Task<Findings> list_pools(Examination* examination, std::string kind, std::string space) {
  const kube::Resource resource = kind == "WorkerPool" ? kube::worker_pools : kube::runner_pools;
  const auto pools = co_await list_all(examination->client, resource.collection(space));
  Findings findings;
  // A missing CRD is the finding of its own check.
  if (!pools && !pools.error().not_found()) findings.push_back(unreadable(kind + "s", pools.error()));
  if (!pools) co_return findings;
  for (const JsonView object : *pools) {
    model::DecodedSpec decoded = decode(kind, object);
    ExaminedPool pool{kube::key_of(object), std::move(decoded.spec), lease_in(object["status"])};
    for (const model::FieldError& error : decoded.errors)
      findings.push_back(failed(pool.subject(), error.path + ": " + error.detail, "correct that field of the pool"));
    if (decoded.errors.empty()) examination->pools.push_back(std::move(pool));
  }
  co_return findings;
}

/// Finds out what is installed and in use.
net::Task<Findings> look_around(Examination* examination) {
  const DoctorSettings& settings = *examination->settings;
  kube::Client* client = examination->client;
  const kube::Answer version = co_await client->get("/version");
  if (!version) {
    co_return Findings(1, failed(client->server(), version.error().message,
                                 "check the kubeconfig's server and credentials, or choose another with --context"));
  }
  Findings findings(1,
                    passed(client->server(), "Kubernetes " + printable(JsonView(*version)["gitVersion"].view(), 60)));
  const model::Key configuration{"", std::string(admission::configuration_name)};
  examination->webhooks = co_await client->get(admission::webhook_configurations.object(configuration));
  const bool mutates =
      examination->webhooks && JsonView(*examination->webhooks)["webhooks"].find("name", "arch.berth.dev");
  examination->runs_pools = settings.components.empty() || std::ranges::contains(settings.components, "pools");
  examination->runs_arch = settings.components.empty() ? mutates : std::ranges::contains(settings.components, "arch");
  if (!examination->runs_pools) co_return findings;

  if (settings.namespaces.empty()) {
    const auto groups = co_await list_all(client, node_groups.collection(""));
    examination->has_node_groups = groups && !groups->empty();
  }
  const std::vector<ExaminedPool> from_files = std::exchange(examination->pools, {});
  const std::vector<std::string> spaces =
      settings.namespaces.empty() ? std::vector<std::string>(1) : settings.namespaces;
  for (const std::string& space : spaces) {
    for (const char* kind : {"RunnerPool", "WorkerPool"}) {
      const Findings mistakes = co_await list_pools(examination, kind, space);
      if (settings.files.empty()) findings.append_range(mistakes);
    }
  }
  examination->neighbours = examination->pools;
  examination->neighbours.append_range(from_files);
  if (!settings.files.empty()) examination->pools = from_files;
  co_return findings;
}

Result<> choose_pools(std::vector<ExaminedPool>& pools, const std::vector<std::string>& wanted) {
  std::vector<std::string> names;
  names.reserve(pools.size());
  for (const ExaminedPool& pool : pools) names.push_back(pool.key.name);
  for (const std::string& name : wanted) {
    if (!std::ranges::contains(names, name))
      return fail(formatted("there is no pool named \"{}\"{}", printable(name, 70), model::suggestion(name, names)));
  }
  std::erase_if(pools, [&](const ExaminedPool& pool) {
    return !wanted.empty() && !std::ranges::contains(wanted, pool.key.name.text());
  });
  return {};
}

void run_checks(const Examination& examination, Report& report) {
  const DoctorSettings& settings = *examination.settings;
  std::vector<std::string_view> names;
  std::vector<net::Task<Findings>> tasks;
  for (const Examiner& examiner : examiners) {
    const bool is_chosen = settings.checks.empty() || std::ranges::contains(settings.checks, examiner.name);
    if (!is_chosen || std::ranges::contains(settings.skip, examiner.name)) continue;
    if (examiner.is_for_pools && !examination.runs_pools) continue;
    names.push_back(examiner.name);
    tasks.push_back(examiner.run(&examination));
  }
  const std::vector<Findings> results = net::run_until_done(each_of(std::move(tasks)));
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (results[index].empty()) report.emplace_back(names[index], skipped("pools", "no pool needs this check"));
    for (const Finding& finding : results[index]) report.emplace_back(names[index], finding);
  }
}

std::int64_t count_of(const Report& report, Verdict verdict) {
  return std::ranges::count(report, verdict, [](const auto& entry) { return entry.second.verdict; });
}

Json to_object(const Report& report) {
  JsonArray checks;
  for (const auto& [check, finding] : report) {
    JsonObject entry{{"check", check},
                     {"subject", finding.subject},
                     {"result", verdict_names.at(std::to_underlying(finding.verdict))},
                     {"message", finding.message}};
    if (!finding.fix.empty()) entry["fix"] = finding.fix;
    checks.emplace_back(std::move(entry));
  }
  return {{"healthy", count_of(report, Verdict::failed) == 0},
          {"failures", count_of(report, Verdict::failed)},
          {"warnings", count_of(report, Verdict::warning)},
          {"checks", checks}};
}

std::string to_words(const Report& report) {
  std::vector<std::vector<std::string>> rows{{"RESULT", "CHECK", "SUBJECT", "DETAIL"}};
  for (const auto& [check, finding] : report) {
    const std::string_view verdict = verdict_names.at(std::to_underlying(finding.verdict));
    rows.push_back({std::string(finding.verdict == Verdict::failed ? "FAILED" : verdict), std::string(check),
                    printable(finding.subject), printable(finding.message, 2000)});
    if (!finding.fix.empty()) rows.push_back({"", "", "", "fix: " + printable(finding.fix, control::longest_message)});
  }
  return formatted("{}\n{}, {}.\n", to_table(rows), counted(count_of(report, Verdict::failed), "failure"),
                   counted(count_of(report, Verdict::warning), "warning"));
}

ExitCode doctor(DoctorSettings settings) {
  if (settings.self && (!settings.user.empty() || !settings.groups.empty()))
    return complain(bad_usage, "--self cannot go with --user or --groups");
  if (const auto completed = complete(settings.arch); !completed) return complain(bad_usage, completed.error());
  auto pools = read_pools(settings);
  if (!pools) return pools.error();
  auto cluster = kube::load_config(settings.cluster);
  if (!cluster) return complain(bad_usage, cluster.error());

  kube::Client client(std::move(*cluster));
  Examination examination{.settings = &settings, .client = &client, .pools = std::move(*pools)};
  Report report;
  for (const Finding& finding : net::run_until_done(look_around(&examination))) report.emplace_back("cluster", finding);
  if (report.front().second.verdict == Verdict::ok) {
    const auto chosen = choose_pools(examination.pools, settings.pools);
    if (!chosen && count_of(report, Verdict::failed) == 0) return complain(bad_usage, chosen.error());
    if (chosen) run_checks(examination, report);
  }
  print(settings.output == "table" ? to_words(report) : to_format(to_object(report), settings.output));
  return count_of(report, Verdict::failed) > 0 ? failure : success;
}

Flag checks_flag(std::string names, std::string help, std::vector<std::string>* target) {
  Flag flag = list_flag(std::move(names), "CHECK", std::move(help), target);
  for (const Examiner& examiner : examiners) flag.choices.emplace_back(examiner.name);
  return flag;
}

void add_operator_flags(Command& command, DoctorSettings* settings) {
  command.add(list_flag("-n,--namespaces,--namespace", "NAME", "The operator serves these namespaces only",
                        &settings->namespaces, check_namespace));
  command.add(components_flag("What the operator runs; by default pools, and arch if its webhook is registered",
                              &settings->components));
  command.add(namespace_flag("--own-namespace", "The operator's namespace", &settings->own_namespace));
  command.add(text_flag("--service-account", "NAME", "Its service account there", &settings->service_account));
  command.add(text_flag("--user", "NAME", "Check this user's rights instead", &settings->user));
  command.add(list_flag("--groups", "NAME", "The user's groups", &settings->groups));
  command.add(toggle_flag("--self", "Check the rights of the kubeconfig's user instead", &settings->self));
  command.add(text_flag("--cert-secret", "NAME", "The Secret of a webhook certificate that Berth does not issue",
                        &settings->certificate_secret));
}

}  // namespace

Command doctor_command() {
  const auto settings = std::make_shared<DoctorSettings>();
  Command command{.name = "doctor",
                  .summary = "Check an installation, and give the fix for each failure",
                  .action = [settings] { return doctor(*settings); }};
  command.add(repeated_flag("POOL", "", "Only the pools of these names", &settings->pools));
  command.add(repeated_flag("-f,--filename", "FILE", "Pools to check in place of the cluster's; - for standard input",
                            &settings->files));
  Flag checks = checks_flag("--checks", "Only these: ", &settings->checks);
  checks.help += join(checks.choices, ", ");
  command.add(std::move(checks));
  command.add(checks_flag("--skip", "All but these", &settings->skip));
  command.add(
      duration_flag("--timeout", "How long to wait for GitHub, a registry or the webhook", 100ms, &settings->timeout));
  command.add(output_flag({"table", "json", "yaml"}, &settings->output));
  add_operator_flags(command, settings.get());
  add_cluster_flags(command, &settings->cluster);
  add_arch_flags(command, &settings->arch);
  add_log_flags(command, "error");
  return command;
}

}  // namespace berth::cli
