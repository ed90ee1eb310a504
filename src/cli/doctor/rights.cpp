// The operator's rights, as the API server's access reviews tell them.
#include <algorithm>
#include <set>

#include "admission/certificates.hpp"
#include "base/text.hpp"
#include "cli/doctor/doctor.hpp"
#include "control/credentials/job_rights.hpp"
#include "manifest/templates.hpp"

namespace berth::cli {
namespace {

using Names = std::vector<std::string>;

/// Verbs and resources have spaces between them.
struct Rule {
  std::string_view group;
  std::string_view resources;
  std::string_view verbs;
  /// The one object that the right is for, if it is not for all.
  std::string_view name;
};

/// The rights that one thing which Berth does needs.
struct Feature {
  enum class Where { cluster, served_namespaces, own_namespace, secret_namespaces };
  enum class Need {
    in_use,
    /// Only a flag of the operator says, which doctor cannot see.
    unknown,
    unused,
  };

  std::string_view name;
  Where where;
  Need need;
  /// The chart's value that grants it.
  std::string_view value;
  std::vector<Rule> rules;
};
using Where = Feature::Where;
using Need = Feature::Need;

Need need_if(bool in_use) {
  return in_use ? Need::in_use : Need::unused;
}

std::vector<Feature> pool_features(const Examination& examination) {
  const auto any_pool = [&](auto has) {
    return need_if(std::ranges::any_of(examination.pools, has, &ExaminedPool::spec));
  };
  const Need autoscale = any_pool([](const model::PoolSpec& spec) { return spec.autoscale.has_value(); });
  const Need hooks = any_pool([](const model::PoolSpec& spec) { return spec.has_workflow_pods(); });
  return {
      {"nodes", Where::cluster, Need::in_use, "pools.enabled", {{"", "nodes", "list watch"}}},
      {"pools",
       Where::served_namespaces,
       Need::in_use,
       "pools.enabled",
       {{"berth.dev", "runnerpools", "get list watch patch"},
        {"berth.dev", "workerpools", "list watch"},
        {"berth.dev", "runnerpools/status workerpools/status", "patch"},
        {"apps", "deployments", "get list watch create patch"},
        {"apps", "controllerrevisions", "list create delete"},
        {"", "pods", "get list watch create patch delete deletecollection"},
        {"", "pods/status", "patch"},
        {"", "pods/log", "get"},
        {"", "secrets", "get list watch create delete deletecollection"},
        {"", "configmaps limitranges resourcequotas", "list watch"},
        {"", "persistentvolumeclaims", "get"},
        {"", "events", "create"},
        {"", "serviceaccounts", "get list watch create patch delete"},
        {"policy", "poddisruptionbudgets", "list watch create patch delete"}}},
      {"admission rules and volumes",
       Where::cluster,
       Need::in_use,
       "pools.enabled",
       {{"", "namespaces", "list watch"},
        {"", "persistentvolumes", "get list"},
        {"storage.k8s.io", "storageclasses csinodes", "list watch"},
        {"node.k8s.io", "runtimeclasses", "list watch"},
        {"scheduling.k8s.io", "priorityclasses", "list watch"},
        {"admissionregistration.k8s.io", "mutatingwebhookconfigurations validatingwebhookconfigurations", "list watch"},
        {"admissionregistration.k8s.io", "validatingadmissionpolicies validatingadmissionpolicybindings",
         "list watch"}}},
      {"Budgets",
       Where::cluster,
       Need::in_use,
       "pools.enabled",
       {{"berth.dev", "budgets", "list watch"}, {"berth.dev", "budgets/status", "patch"}}},
      {"access reviews",
       Where::cluster,
       Need::in_use,
       "pools.enabled",
       {{"authorization.k8s.io", "subjectaccessreviews", "create"}}},
      {"credentials", Where::secret_namespaces, Need::in_use, "pools.enabled", {{"", "secrets", "list watch"}}},
      {"container hooks",
       Where::served_namespaces,
       hooks,
       "pools.containerHooks",
       {{"rbac.authorization.k8s.io", "roles rolebindings", "get list watch create patch delete"},
        {"", "pods/exec", "get create"},
        {"", "pods/log", "get list watch"},
        {"batch", "jobs", "get list create delete deletecollection"}}},
      {"node metrics", Where::cluster, autoscale, "pools.enabled", {{"metrics.k8s.io", "nodes", "list"}}},
      {"pod metrics", Where::served_namespaces, autoscale, "pools.enabled", {{"metrics.k8s.io", "pods", "list"}}},
      {"node groups",
       Where::cluster,
       need_if(examination.has_node_groups),
       "nodeGroups.enabled",
       {{"berth.dev", "nodegroups", "list watch"},
        {"berth.dev", "nodegroups/status", "patch"},
        {"", "nodes", "get patch"},
        {"apps", "daemonsets", "list watch"},
        {"cluster.x-k8s.io", "machinedeployments machinesets machinepools", "list watch"},
        {"cluster.x-k8s.io", "machinedeployments/scale machinesets/scale machinepools/scale", "get patch"},
        {"cluster.x-k8s.io", "machines", "list watch patch"}}},
      {"--leader-elect",
       Where::own_namespace,
       Need::unknown,
       "pools.enabled",
       {{"coordination.k8s.io", "leases", "get list watch create patch"}}}};
}

std::vector<Feature> features_of(const Examination& examination) {
  std::vector<Feature> features = examination.runs_pools ? pool_features(examination) : std::vector<Feature>();
  if (examination.runs_arch) {
    features.push_back({"architectures",
                        Where::served_namespaces,
                        Need::in_use,
                        "arch.enabled",
                        {{"", "secrets serviceaccounts", "get"}, {"", "events", "create"}}});
    features.push_back({"--evict-incompatible-pods",
                        Where::served_namespaces,
                        Need::unknown,
                        "arch.evictIncompatiblePods",
                        {{"", "pods", "list watch"}, {"", "pods/eviction", "create"}}});
    features.push_back({"--evict-incompatible-pods (nodes)",
                        Where::cluster,
                        Need::unknown,
                        "arch.evictIncompatiblePods",
                        {{"", "nodes", "get"}}});
  }
  if (examination.webhooks) {
    features.push_back({"webhook callers",
                        Where::cluster,
                        Need::in_use,
                        "arch.webhook",
                        {{"admissionregistration.k8s.io", "mutatingwebhookconfigurations", "list watch",
                          admission::configuration_name}}});
  }
  if (examination.webhooks && examination.settings->certificate_secret.empty()) {
    features.push_back(
        {"webhook registration",
         Where::cluster,
         Need::in_use,
         "arch.webhook",
         {{"admissionregistration.k8s.io", "mutatingwebhookconfigurations", "patch", admission::configuration_name}}});
    features.push_back(
        {"webhook certificate",
         Where::own_namespace,
         Need::in_use,
         "arch.webhook",
         {{"", "secrets", "list watch patch", admission::Issuer::secret_name}, {"", "secrets", "create"}}});
  }
  return features;
}

std::string user_of(const DoctorSettings& settings) {
  if (settings.self) return "the kubeconfig's user";
  if (!settings.user.empty()) return settings.user;
  return formatted("system:serviceaccount:{}:{}", settings.own_namespace, settings.service_account);
}

/// A review takes the groups on trust, so those that authentication would add must be named.
Json review_of(const DoctorSettings& settings, JsonObject attributes) {
  JsonObject spec{{"resourceAttributes", std::move(attributes)}};
  if (!settings.self) {
    const std::string user = user_of(settings);
    Names groups = settings.groups;
    groups.emplace_back("system:authenticated");
    if (const Names parts = split(user, ':'); user.starts_with("system:serviceaccount:"))
      groups.insert(groups.end(), {"system:serviceaccounts", "system:serviceaccounts:" + parts[2]});
    spec["user"] = user;
    spec["groups"] = to_json(groups);
  }
  return {{"apiVersion", "authorization.k8s.io/v1"},
          {"kind", settings.self ? "SelfSubjectAccessReview" : "SubjectAccessReview"},
          {"spec", std::move(spec)}};
}

JsonObject attributes_of(const Rule& rule, const std::string& resource, const std::string& verb,
                         const std::string& space) {
  const Names parts = split(resource, '/');
  return {{"group", rule.group}, {"resource", parts[0]}, {"subresource", parts.size() > 1 ? parts[1] : ""},
          {"verb", verb},        {"name", rule.name},    {"namespace", space}};
}

/// The verbs of a rule that are refused, as "get and list pods"; empty if none is.
net::Task<std::expected<std::string, kube::Error>> refused(const Examination* examination, Rule rule,
                                                           std::string resource, std::string space) {
  const DoctorSettings& settings = *examination->settings;
  const std::string path =
      formatted("/apis/authorization.k8s.io/v1/{}subjectaccessreviews", settings.self ? "self" : "");
  Names verbs;
  for (const std::string& verb : split(rule.verbs, ' ')) {
    Json review = review_of(settings, attributes_of(rule, resource, verb, space));
    const kube::Answer answer = co_await examination->client->create(path, std::move(review));
    if (!answer) co_return std::unexpected(answer.error());
    if (!JsonView(*answer)["status"]["allowed"].boolean()) verbs.push_back(verb);
  }
  if (verbs.empty()) co_return std::string();
  co_return formatted("{} {}{}{}{}{}", join(verbs, ","), resource, rule.group.empty() ? "" : " in ", rule.group,
                      rule.name.empty() ? "" : " named ", rule.name);
}

net::Task<Findings> check_feature(const Examination* examination, Feature feature, std::string space) {
  const std::string where = space.empty() ? "cluster-wide" : "in " + space;
  const std::string subject = formatted("{}, {}", feature.name, where);
  const std::string user = user_of(*examination->settings);
  Names missing;
  for (const Rule& rule : feature.rules) {
    for (const std::string& resource : split(rule.resources, ' ')) {
      const auto verbs = co_await refused(examination, rule, resource, space);
      if (!verbs) co_return Findings(1, unreadable("access reviews", verbs.error()));
      if (!verbs->empty()) missing.push_back(*verbs);
    }
  }
  if (missing.empty()) co_return Findings(1, passed(subject, user + " has every right"));
  if (feature.need == Need::unused) co_return Findings(1, skipped(subject, "is not granted, and not in use"));
  if (feature.need == Need::unknown)
    co_return Findings(1, skipped(subject, "is not granted, so that flag would not work"));
  std::string fix =
      formatted("install the chart with rbac.create and {} true, or grant these {}", feature.value, where);
  if (feature.where == Where::served_namespaces)
    fix += space.empty() ? "; if the operator serves only some namespaces, name them with -n"
                         : "; the chart's namespaces must list it";
  if (feature.where == Where::secret_namespaces) fix += "; the chart's secretNamespaces must list it";
  if (feature.name == "webhook registration" || feature.name == "webhook certificate")
    fix += "; for a certificate of your own, pass --cert-secret";
  co_return Findings(1, failed(subject, formatted("{} may not: {}", user, join(missing, "; ")), fix));
}

net::Task<Findings> check_account(const Examination* examination) {
  const DoctorSettings& settings = *examination->settings;
  if (settings.self || !settings.user.empty()) co_return Findings();
  const model::Key key{settings.own_namespace, settings.service_account};
  const std::string subject = "ServiceAccount " + key.text();
  const kube::Answer account = co_await examination->client->get(kube::service_accounts.object(key));
  if (account) co_return Findings(1, passed(subject, "exists"));
  if (!account.error().not_found()) co_return Findings(1, unreadable(subject, account.error()));
  co_return Findings(1, failed(subject, "does not exist",
                               "install the chart, or say who the operator is with --own-namespace and "
                               "--service-account, --user or --self"));
}

Names secret_namespaces(const Examination& examination) {
  std::set<std::string> spaces;
  for (const ExaminedPool& pool : examination.pools) spaces.insert(pool.spec.github.secret_namespace);
  spaces.erase("");
  return {spaces.begin(), spaces.end()};
}

net::Task<Findings> check_hooks(const Examination* examination, const ExaminedPool* pool) {
  if (pool->key.space == examination->settings->own_namespace) {
    co_return Findings(1, failed(pool->subject(), "its container hooks would let a job act as the operator",
                                 "move the pool out of the operator's namespace"));
  }
  const bool has_own_account = static_cast<bool>(JsonView(pool->spec.runner_template)["spec"]["serviceAccountName"]);
  if (!has_own_account) {
    const model::Key key{pool->key.space, manifest::account_name(pool->key.name)};
    const kube::Answer account = co_await examination->client->get(kube::service_accounts.object(key));
    if (!account && account.error().not_found())
      co_return Findings(1, passed(pool->subject(), "Berth will give its container hooks their rights"));
  }
  const auto fault = co_await control::fault_of_hooks(examination->client, &pool->spec, pool->key);
  if (!fault) co_return Findings(1, unreadable("access reviews", fault.error()));
  if (fault->empty()) co_return Findings(1, passed(pool->subject(), "its container hooks have every right"));
  co_return Findings(
      1, failed(pool->subject(), *fault,
                has_own_account ? "grant that, or leave serviceAccountName out and Berth will"
                                : "start the operator, which grants them, and see the pool's condition Accepted"));
}

}  // namespace

net::Task<Findings> check_rights(const Examination* examination) {
  const DoctorSettings& settings = *examination->settings;
  std::vector<net::Task<Findings>> tasks;
  tasks.push_back(check_account(examination));
  for (const Feature& feature : features_of(*examination)) {
    Names spaces(1, feature.where == Where::own_namespace ? settings.own_namespace : "");
    if (feature.where == Where::served_namespaces && !settings.namespaces.empty()) spaces = settings.namespaces;
    if (feature.where == Where::secret_namespaces) spaces = secret_namespaces(*examination);
    for (const std::string& space : spaces) tasks.push_back(check_feature(examination, feature, space));
  }
  for (const ExaminedPool& pool : examination->pools) {
    if (pool.spec.has_workflow_pods()) tasks.push_back(check_hooks(examination, &pool));
  }
  Findings findings = co_await all_of(std::move(tasks));
  // Without the right to ask, every feature has the same thing to say.
  const auto same = [](const Finding& left, const Finding& right) { return left.subject == right.subject; };
  findings.erase(std::ranges::unique(findings, same).begin(), findings.end());
  co_return findings;
}

}  // namespace berth::cli
