// What each pool needs from outside: its Secrets, GitHub and its images' registries.
#include <algorithm>

#include "admission/resolver.hpp"
#include "base/text.hpp"
#include "cli/doctor.hpp"
#include "control/inputs.hpp"
#include "manifest/architecture.hpp"

namespace berth::cli {
namespace {

/// Reads with the operator's own code, so that the two cannot disagree. Nothing if the API server does not answer.
net::Task<std::optional<control::Inputs>> read_inputs(const Examination* examination, const ExaminedPool* pool) {
  net::Signal changed;
  control::References references(examination->client, [signal = &changed](const std::string&) { signal->notify(); });
  control::InputReader reader(&references);
  const Time deadline = net::now() + examination->settings->timeout;
  while (true) {
    auto inputs = reader.read(pool->spec, pool->key.space);
    if (inputs || net::now() >= deadline) co_return inputs;
    co_await changed.wait(deadline - net::now());
  }
}

std::string fix_for(const control::Problem& problem, const ExaminedPool& pool) {
  if (problem.message.contains("cannot read "))
    return "run doctor as a user who may list and watch it, or pass --skip=credentials,github";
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

net::Task<Findings> check_secrets(const Examination* examination, const ExaminedPool* pool) {
  const std::string subject = pool->subject();
  const auto inputs = co_await read_inputs(examination, pool);
  if (!inputs) co_return Findings(1, unreadable(subject, {.message = "the API server did not answer in time"}));
  Findings findings;
  if (inputs->access) {
    findings.push_back(
        passed(subject, formatted("Secret {} holds {}", pool->spec.github.secret_name,
                                  inputs->access->credentials.token.empty() ? "a GitHub App" : "a token")));
  } else {
    findings.push_back(failed(subject, inputs->access.error().message, fix_for(inputs->access.error(), *pool)));
  }
  const auto check = [&](const Result<std::string>& value, const std::string& name, std::string_view key,
                         std::string_view use) {
    if (name.empty()) return;
    findings.push_back(
        value ? passed(subject, formatted("Secret {} holds {}", name, use))
              : failed(subject, value.error(),
                       formatted("put {} in the Secret {}/{}, under the key {}", use, pool->key.space, name, key)));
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
    return formatted("put credentials in the Secret {} that are current and may manage self-hosted runners at {}",
                     github.secret_name, github.scope.url());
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

net::Task<Findings> check_account(const Examination* examination, const ExaminedPool* pool,
                                  control::Accounts* accounts) {
  const auto inputs = co_await read_inputs(examination, pool);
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
  co_await net::within(timeout, visit_github(accounts->service_for(*inputs->access), pool, &finding));
  co_return Findings(1, finding);
}

Finding judge_images(const ExaminedPool& pool, std::string_view side, const plan::ArchPolicy& policy,
                     const plan::ArchSubject& subject, const std::vector<model::ImagePlatforms>& images) {
  std::vector<std::string> known;
  std::vector<std::string> unknown;
  for (const model::ImagePlatforms& image : images) {
    if (image.platforms) known.push_back(formatted("{} ({})", image.image, plan::describe(*image.platforms)));
    if (!image.platforms) unknown.push_back(formatted("{}: {}", image.image, image.platforms.error()));
  }
  if (!unknown.empty()) {
    return failed(pool.subject(), formatted("{}: cannot look up {}", side, join(unknown, "; ")),
                  side == "placeholder" ? "mirror the image, and name the copy in reserve.image"
                                        : "check the image's name and imagePullSecrets, and give doctor the operator's "
                                          "registry flags");
  }
  const plan::ArchDecision decision = plan::decide_architecture(policy, subject, images);
  if (decision.outcome == plan::ArchDecision::Outcome::impossible) {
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
    plan::ArchSubject placeholder = subjects.at("runner");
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
  std::vector<net::Task<Findings>> tasks;
  for (const ExaminedPool& pool : examination->pools) {
    if (!pool.spec.workers) tasks.push_back(check_secrets(examination, &pool));
  }
  co_return co_await all_of(std::move(tasks));
}

net::Task<Findings> check_github(const Examination* examination) {
  control::Accounts accounts;
  std::vector<net::Task<Findings>> tasks;
  for (const ExaminedPool& pool : examination->pools) {
    if (!pool.spec.workers) tasks.push_back(check_account(examination, &pool, &accounts));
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
