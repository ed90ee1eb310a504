#include <algorithm>
#include <cstdio>

#include "admission/resolver.hpp"
#include "base/text.hpp"
#include "cli/arch/flags.hpp"
#include "cli/flags.hpp"
#include "cli/output.hpp"

namespace berth::cli {
namespace {

using arch::ArchDecision;

struct Settings {
  std::vector<std::string> images;
  ArchSettings arch;
  std::string output;
  kube::ConfigChoice cluster;
  std::string space;
  std::string service_account = "default";
  std::vector<std::string> pull_secrets;
};

Json or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

Json report_of(const ArchDecision& decision) {
  JsonArray images;
  for (const model::ImagePlatforms& image : decision.images) {
    JsonObject entry{{"image", image.image}};
    JsonArray& platforms = array_at(entry, "platforms");
    for (const model::Platform& it : image.platforms.value_or(std::vector<model::Platform>()))
      platforms.emplace_back(it.text());
    if (!image.platforms) entry["error"] = image.platforms.error();
    images.emplace_back(std::move(entry));
  }
  // With an image unknown, nothing is known to be common.
  return {{"images", images},
          {"common", decision.incomplete() ? JsonArray() : to_json(decision.rule.allowed)},
          {"chosen", or_null(decision.chosen())},
          {"pinned", !decision.rule.pinned.empty()},
          {"warnings", to_json(decision.warnings)}};
}

std::string verdict_of(const ArchDecision& decision) {
  const arch::ArchRule& rule = decision.rule;
  if (decision.outcome == ArchDecision::Outcome::impossible) return "denied";
  if (!rule.pinned.empty()) return "pinned to " + rule.pinned;
  if (rule.allowed.empty()) return "left as it is";
  std::string verdict = "restricted to " + join(rule.allowed, " or ");
  if (!rule.weighted.empty()) verdict += formatted(", with a weight of {} for {}", rule.weight, rule.weighted);
  if (!decision.unmet_preference.empty())
    verdict += formatted(", as not every image has {}", decision.unmet_preference);
  return verdict;
}

std::string table_of(const ArchDecision& decision) {
  std::vector<std::vector<std::string>> rows{{"IMAGE", "PLATFORMS"}};
  for (const model::ImagePlatforms& image : decision.images)
    rows.push_back({image.image, image.platforms ? arch::describe(*image.platforms) : "unknown"});
  return to_table(rows) + formatted("\nA pod of these images is {}.\n", verdict_of(decision));
}

ExitCode arch(Settings settings) {
  if (const auto completed = complete(settings.arch); !completed) return complain(bad_usage, completed.error());
  arch::ArchSubject subject{.pull_secrets = settings.pull_secrets, .service_account = settings.service_account};
  ExitCode code = success;
  for (const std::string& image : settings.images) {
    if (const auto parsed = registry::parse_reference(image); !parsed)
      code = complain(bad_usage, formatted("\"{}\" is {}", printable(image, 300), parsed.error()));
    if (!std::ranges::contains(subject.images, image)) subject.images.push_back(image);
  }
  if (code != success) return code;
  if (settings.space.empty() && (!settings.pull_secrets.empty() || settings.service_account != "default"))
    return complain(bad_usage, "--pull-secrets and --service-account need --namespace");

  std::unique_ptr<kube::Client> client;
  if (!settings.space.empty()) {
    auto cluster = kube::load_config(settings.cluster);
    if (!cluster) return complain(bad_usage, cluster.error());
    client = std::make_unique<kube::Client>(std::move(*cluster));
  }
  registry::Metrics metrics;
  admission::Resolver resolver(settings.arch.policy, settings.arch.catalog, client.get(), &metrics);
  const ArchDecision decision =
      net::run_until_done(resolver.decide(settings.space, subject, 2 * registry::Catalog::look_up_limit));

  print(settings.output == "table" ? table_of(decision) : to_format(report_of(decision), settings.output));
  for (const std::string& warning : decision.warnings) complain(failure, warning);
  if (decision.outcome == ArchDecision::Outcome::impossible) return complain(failure, decision.refusal);
  return decision.incomplete() ? failure : success;
}

}  // namespace

Command arch_command() {
  const auto settings = std::make_shared<Settings>();
  Command command{.name = "arch",
                  .summary = "Show the platforms of images, and where a pod of them would go",
                  .action = [settings] { return arch(*settings); }};
  Flag images = repeated_flag("IMAGE", "", "As a pod names them", &settings->images);
  images.required = true;
  command.add(std::move(images));
  command.add(output_flag({"table", "json", "yaml"}, &settings->output));
  add_arch_flags(command, &settings->arch);
  command.add(
      text_flag("-n,--namespace", "NAME", "Use pull secrets from this namespace of the cluster", &settings->space));
  command.add(text_flag("--service-account", "NAME", "Those of this account", &settings->service_account));
  command.add(list_flag("--pull-secrets", "NAME", "And these", &settings->pull_secrets));
  add_cluster_flags(command, &settings->cluster);
  add_log_flags(command, "warning");
  return command;
}

}  // namespace berth::cli
