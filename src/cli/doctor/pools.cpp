// What each pool needs from outside: its Secrets, GitHub and its images' registries.
#include <algorithm>

#include "admission/resolver.hpp"
#include "base/text.hpp"
#include "cli/doctor/doctor.hpp"
#include "cli/input/pool_inputs.hpp"
#include "control/credentials/inputs.hpp"
#include "manifest/architecture.hpp"

namespace berth::cli {
namespace {

void observe_neighbours(PoolInputs& source, const Examination* examination) {
  for (const ExaminedPool& pool : examination->neighbours) source.observe(pool.key, pool.spec);
}

std::string fix_for(const control::Problem& problem, const ExaminedPool& pool) {
  if (problem.message.contains("cannot read "))
    return "run doctor as a user who may list and watch it, or pass --skip=credentials,github";
  if (problem.reason == "CredentialsUnchecked")
    return "run doctor as a user who may create subjectaccessreviews, or pass --skip=credentials,github";
  if (problem.reason == "SecretNotShared")
    return "add those entries with kubectl annotate --overwrite, after creating the Secret there if it is missing";
  if (problem.reason.starts_with("Vault"))
    return "check github.vault, its login, and that this machine reaches the vault";
  if (problem.reason == "SecretMissing" && pool.spec.github.vault) return "create it, with the vault's login";
  if (problem.reason == "SecretMissing") {
    return formatted("kubectl -n {} create secret generic {} --from-literal=github_token=TOKEN", pool.key.space,
                     pool.spec.github.secret_name);
  }
  if (problem.reason == "SecretInvalid")
    return "give the Secret either github_token, or github_app_id, github_app_installation_id and "
           "github_app_private_key";
  if (problem.reason == "ProxyInvalid") return "correct github.proxy; its Secret needs the keys username and password";
  return "put the PEM certificates in the ConfigMap and under the key that github.caBundle names";
}

std::string source_of(const model::GitHubSpec& github) {
  return github.vault ? github.vault->description() : "Secret " + github.secret_name;
}

/// Doctor does not have the operator's token.
bool is_operators_alone(const std::optional<control::Inputs>& inputs) {
  return inputs && !inputs->access && inputs->access.error().reason == "VaultNotAllowed";
}

Finding left_to_operator(const ExaminedPool& pool) {
  return skipped(pool.subject(), "only the operator can sign in to its vault; see the pool's condition Connected");
}

net::Task<Findings> check_secrets(PoolInputs* source, const ExaminedPool* pool) {
  const std::string subject = pool->subject();
  const auto inputs = co_await source->read(pool->key, &pool->spec);
  if (!inputs) co_return Findings(1, unreadable(subject, {.message = "the API server did not answer in time"}));
  if (inputs->is_withheld) {
    const control::Problem& problem = inputs->access.error();
    // The operator's words end in the remedy.
    const std::size_t remedy = problem.reason == "CredentialsExposed" ? problem.message.find(". ") : std::string::npos;
    co_return Findings(
        1, failed(subject, problem.message.substr(0, remedy),
                  remedy == std::string::npos ? fix_for(problem, *pool) : problem.message.substr(remedy + 2)));
  }
  Findings findings;
  if (inputs->access) {
    findings.push_back(
        passed(subject, formatted("{} holds {}", source_of(pool->spec.github),
                                  inputs->access->credentials.token.empty() ? "a GitHub App" : "a token")));
  } else if (is_operators_alone(inputs)) {
    findings.push_back(left_to_operator(*pool));
  } else {
    findings.push_back(failed(subject, inputs->access.error().message, fix_for(inputs->access.error(), *pool)));
  }
  const auto check = [&](const Result<std::string>& value, const std::string& name, std::string_view key,
                         std::string_view use) {
    if (name.empty()) return;
    findings.push_back(value ? passed(subject, formatted("Secret {} holds {}", name, use))
                             : failed(subject, value.error(),
                                      formatted("put {} in the Secret {}/{}, under the key {}", use,
                                                model::secret_namespace(pool->spec, pool->key), name, key)));
  };
  const model::DemandSpec& demand = pool->spec.demand;
  check(inputs->feed_token, demand.feed ? demand.feed->secret_name : "", "token", "the feed's token");
  check(inputs->webhook_secret, demand.webhook_secret_name, "secret", "the job webhook's secret");
  co_return findings;
}

constexpr std::string_view reach_github =
    "check github.url, and that this machine reaches it; a proxy goes in github.proxy, and a private CA in "
    "github.caBundle";

std::string fix_for(const github::Error& error, const model::GitHubSpec& github) {
  using Kind = github::Error::Kind;
  if (error.kind == Kind::rate_limited) return "wait for the limit to end; a GitHub App has a higher one than a token";
  if (error.kind == Kind::unauthorized) {
    return formatted("check github.url, and put credentials in {}{} that are current and have, for {}, {}",
                     github.vault ? "" : "the ", source_of(github), github.scope.url(),
                     github::needed_permission(github.scope));
  }
  if (error.message.contains("runner group named")) return "create the group at GitHub, or correct github.runnerGroup";
  if (error.kind == Kind::not_found) return "check github.url, and that the token or the App's installation covers it";
  return std::string(reach_github);
}

/// Signs in and looks the scale set up, as the operator does before it opens a session.
net::Task<> visit_github(github::Service service, const ExaminedPool* pool, Finding* finding) {
  const model::GitHubSpec& github = pool->spec.github;
  github::Answer<std::int64_t> group = github::default_runner_group;
  if (!github.runner_group.empty()) group = co_await service.find_group(github.runner_group);
  if (!group) {
    *finding = failed(pool->subject(), group.error().message, fix_for(group.error(), github));
    co_return;
  }
  const auto set = co_await service.find_scale_set(*group, github.scale_set_name);
  if (!set) {
    *finding = failed(pool->subject(), set.error().message, fix_for(set.error(), github));
    co_return;
  }
  const std::string state = *set ? formatted("exists, with ID {}", (*set)->id) : "will be created";
  *finding = passed(pool->subject(), formatted("signed in at {}; the scale set {} {}", github.scope.url(),
                                               github.scale_set_name, state));
}

/// A new runner group, the default one included, leaves out public repositories, whose jobs then wait for ever.
net::Task<> visit_group(github::Service service, const ExaminedPool* pool, Finding* finding) {
  const model::GitHubSpec& github = pool->spec.github;
  const bool is_enterprise = !github.scope.enterprise.empty();
  const std::string owner = github::scope_path(github.scope);
  const auto groups = co_await service.read("reading the runner groups", owner + "/actions/runner-groups?per_page=100");
  if (!groups) finding->message += ": " + groups.error().message;
  if (!groups) co_return;
  const JsonArray& all = JsonView(*groups)["runner_groups"].array();
  const auto group = std::ranges::find_if(all, [&](JsonView it) {
    return github.runner_group.empty() ? it["default"].boolean()
                                       : lowercase(it["name"].view()) == lowercase(github.runner_group);
  });
  if (group == all.end()) co_return;
  const std::string name = "the runner group " + printable(JsonView(*group)["name"].view(), 100);
  const std::string_view others =
      JsonView(*group)["visibility"].view() == "selected" ? ", among those that it selects" : "";
  if (JsonView(*group)["allows_public_repositories"].boolean()) {
    *finding = passed(pool->subject(), formatted("{} admits public and private repositories{}", name, others));
    co_return;
  }
  *finding = passed(pool->subject(), formatted("{} admits only private repositories{}", name, others));
  if (is_enterprise) co_return;
  const Json organization = (co_await service.read("reading the organisation", owner)).value_or(Json());
  if (const std::int64_t count = JsonView(organization)["public_repos"].integer(); count > 0) {
    *finding =
        doubted(pool->subject(),
                formatted("{} leaves out public repositories, and {} has {}", name, github.scope.organization, count),
                "if their jobs are to run here, allow public repositories in the group's settings at GitHub");
  }
}

net::Task<> visit_reruns(github::Service service, const ExaminedPool* pool, Finding* finding) {
  const std::string fix =
      "give the App or the token the repository permission \"Actions: read and write\", or a classic token the scope "
      "repo";
  const auto may = co_await service.account()->may_write_actions();
  if (!may) {
    *finding =
        doubted(pool->subject(), "cannot tell whether the credentials may re-run jobs: " + may.error().message, fix);
  } else if (!*may) {
    *finding = doubted(pool->subject(), "GitHub does not say whether a fine-grained token may re-run jobs", fix);
  } else {
    *finding = **may
                   ? passed(pool->subject(), "the credentials may re-run jobs")
                   : failed(pool->subject(), "rerun.onNodeLoss needs actions: write, which the credentials lack", fix);
  }
}

net::Task<Findings> check_github_account(const Examination* examination, PoolInputs* source, const ExaminedPool* pool,
                                         control::Accounts* accounts) {
  const auto inputs = co_await source->read(pool->key, &pool->spec);
  if (is_operators_alone(inputs)) co_return Findings(1, left_to_operator(*pool));
  if (!inputs || !inputs->access) {
    const std::vector<std::string>& checks = examination->settings->checks;
    const bool is_reported = (checks.empty() || std::ranges::contains(checks, "credentials")) &&
                             !std::ranges::contains(examination->settings->skip, "credentials");
    if (is_reported) co_return Findings(1, skipped(pool->subject(), "its credentials cannot be used"));
    co_return Findings(
        1, failed(pool->subject(), "its credentials cannot be used", "see `berth doctor --checks=credentials`"));
  }
  const Duration timeout = examination->settings->timeout;
  Finding finding =
      failed(pool->subject(),
             formatted("{} gave no usable answer within {}", pool->spec.github.scope.url(), format_duration(timeout)),
             std::string(reach_github));
  co_await net::within(timeout, visit_github(*accounts->service_for(*inputs->access), pool, &finding));
  Findings findings(1, finding);
  if (finding.verdict != Finding::Verdict::ok) co_return findings;
  if (pool->spec.rerun.on_node_loss) {
    findings.push_back(skipped(pool->subject(), "GitHub did not say in time whether the credentials may re-run jobs"));
    co_await net::within(timeout, visit_reruns(*accounts->service_for(*inputs->access), pool, &findings.back()));
  }
  if (!pool->spec.github.scope.repository.empty()) co_return findings;
  Finding group = skipped(pool->subject(), "GitHub does not say which repositories its runner group admits");
  co_await net::within(timeout, visit_group(*accounts->service_for(*inputs->access), pool, &group));
  findings.push_back(group);
  co_return findings;
}

Finding judge_images(const ExaminedPool& pool, std::string_view side, const arch::ArchPolicy& policy,
                     const arch::ArchSubject& subject, const std::vector<model::ImagePlatforms>& images) {
  std::vector<std::string> known;
  std::vector<std::string> unknown;
  for (const model::ImagePlatforms& image : images) {
    if (image.platforms) known.push_back(formatted("{} ({})", image.image, arch::describe(*image.platforms)));
    if (!image.platforms) unknown.push_back(formatted("{}: {}", image.image, image.platforms.error()));
  }
  if (!unknown.empty()) {
    return failed(pool.subject(), formatted("{}: cannot look up {}", side, join(unknown, "; ")),
                  side == "placeholder" ? "mirror the image, and name the copy in reserve.image"
                                        : "check the image's name and imagePullSecrets, and give doctor the operator's "
                                          "registry flags");
  }
  const arch::ArchDecision decision = arch::decide_architecture(policy, subject, images);
  if (decision.outcome == arch::ArchDecision::Outcome::impossible) {
    return failed(pool.subject(), formatted("{}: {}", side, decision.refusal),
                  "use images that share an architecture which the cluster has");
  }
  return passed(pool.subject(), formatted("{}: {}", side, join(known, ", ")));
}

net::Task<Findings> check_images(const Examination* examination, const ExaminedPool* pool,
                                 admission::Resolver* resolver) {
  const model::PoolSpec& spec = pool->spec;
  auto subjects = manifest::architecture_subjects(spec, pool->key.name);
  if (!spec.workers || spec.workers->reserves || spec.placement.holds_overflow()) {
    arch::ArchSubject placeholder = subjects.at("runner");
    placeholder.images.assign(1, spec.reserve.image);
    subjects.emplace("placeholder", std::move(placeholder));
  }
  Findings findings;
  for (const auto& [side, subject] : subjects) {
    const auto images =
        co_await resolver->look_up(pool->key.space, subject, net::now() + examination->settings->timeout);
    findings.push_back(
        judge_images(*pool, spec.workers && side == "runner" ? "worker" : side, resolver->policy(), subject, images));
  }
  co_return findings;
}

}  // namespace

net::Task<Findings> check_credentials(const Examination* examination) {
  PoolInputs source(examination->client, examination->settings->own_namespace, examination->settings->timeout);
  observe_neighbours(source, examination);
  co_await source.prepare();
  std::vector<net::Task<Findings>> tasks;
  for (const ExaminedPool& pool : examination->pools) {
    if (!pool.spec.workers) tasks.push_back(check_secrets(&source, &pool));
  }
  co_return co_await all_of(std::move(tasks));
}

net::Task<Findings> check_github(const Examination* examination) {
  PoolInputs source(examination->client, examination->settings->own_namespace, examination->settings->timeout);
  observe_neighbours(source, examination);
  co_await source.prepare();
  control::Accounts accounts;
  std::vector<net::Task<Findings>> tasks;
  for (const ExaminedPool& pool : examination->pools) {
    if (!pool.spec.workers) tasks.push_back(check_github_account(examination, &source, &pool, &accounts));
  }
  co_return co_await all_of(std::move(tasks));
}

net::Task<Findings> check_registries(const Examination* examination) {
  const ArchSettings& arch = examination->settings->arch;
  registry::Metrics metrics;
  admission::Resolver resolver(arch.policy, arch.catalog, examination->client, &metrics);
  std::vector<net::Task<Findings>> tasks;
  tasks.reserve(examination->pools.size());
  for (const ExaminedPool& pool : examination->pools) tasks.push_back(check_images(examination, &pool, &resolver));
  co_return co_await all_of(std::move(tasks));
}

}  // namespace berth::cli
