#include <algorithm>
#include <cstdio>

#include "base/text.hpp"
#include "cli/flags.hpp"
#include "cli/migration/arc_resources.hpp"
#include "cli/migration/importer.hpp"
#include "cli/output.hpp"
#include "kube/watch.hpp"
#include "migration/pod_diff.hpp"
#include "migration/pools_values.hpp"
#include "model/schema.hpp"
#include "net/loop.hpp"

namespace berth::cli {
namespace {

struct ImportSettings {
  ImportChoice choice;
  std::vector<std::string> files;
  bool strict = false;
  bool diff = false;
  std::string output;
  kube::ConfigChoice cluster;
};

/// Those with one reason stand together under it.
std::string in_words(const std::vector<migration::PodDifference>& differences) {
  std::vector<std::string_view> reasons;
  for (const auto& difference : differences) {
    if (!std::ranges::contains(reasons, difference.reason)) reasons.push_back(difference.reason);
  }
  std::string text;
  for (const std::string_view reason : reasons) {
    text +=
        formatted("\n  {}\n", reason.empty() ? "Berth knows no reason for this. Check it before you switch." : reason);
    for (const auto& difference : differences) {
      for (const auto& [sign, value] : {std::pair('-', &difference.arc), std::pair('+', &difference.berth)}) {
        if (difference.reason == reason && !value->is_null())
          text += formatted("    {} {}: {}\n", sign, printable(difference.path), printable(to_text(*value), 120));
      }
    }
  }
  return text;
}

void print_differences(const std::vector<migration::Imported>& imports, std::string_view format) {
  JsonArray pools;
  std::vector<std::string> texts;
  for (const migration::Imported& imported : imports) {
    const model::Key key = kube::key_of(imported.objects.back());
    const auto differences = migration::compare_runners(imported);
    texts.push_back(formatted("The runner's pod of {}, under ARC (-) and under Berth (+):\n{}", trim(key.text(), "/"),
                              in_words(differences)));
    JsonArray items;
    for (const auto& it : differences)
      items.push_back({{"path", it.path},
                       {"arc", it.arc},
                       {"berth", it.berth},
                       {"reason", it.reason.empty() ? Json() : Json(it.reason)}});
    pools.push_back({{"name", key.name}, {"namespace", key.space}, {"differences", std::move(items)}});
  }
  print(format == "json" ? to_format(JsonObject{{"pools", std::move(pools)}}, format) : join(texts, "\n"));
}

void print_objects(const std::vector<migration::Imported>& imports, std::string_view format) {
  JsonArray objects;
  for (const migration::Imported& imported : imports)
    objects.insert(objects.end(), imported.objects.begin(), imported.objects.end());
  if (format == "values") {
    print(to_yaml(migration::pools_values(objects)));
  } else if (format == "yaml") {
    for (const Json& object : objects) print((objects.size() > 1 ? "---\n" : "") + to_yaml(object));
  } else {
    const Json list{{"apiVersion", "v1"}, {"kind", "List"}, {"items", objects}};
    print(to_format(objects.size() > 1 ? list : objects.front(), format));
  }
}

ExitCode report(const ImportResult& result, const ImportSettings& settings) {
  for (const std::string& name : settings.choice.names) {
    if (!std::ranges::contains(result.names, name))
      return complain(bad_usage, formatted("there is no {} or release named \"{}\"{}", Importer::set_kind,
                                           printable(name, 70), model::suggestion(name, result.names)));
  }
  for (const std::string& warning : result.warnings) std::fprintf(stderr, "%s\n", warning.c_str());
  if (!result.mistakes.empty()) return refuse_input(result.mistakes);
  if (!result.failure.empty()) return complain(failure, result.failure);
  if (result.imports.empty()) {
    const std::string& space = settings.choice.space;
    return complain(bad_usage,
                    formatted("there are no values, no release of gha-runner-scale-set and no {} to import{}",
                              Importer::set_kind, space.empty() ? "" : " in the namespace " + space));
  }
  if (settings.strict && !result.warnings.empty())
    return complain(failure, counted(std::ssize(result.warnings), "warning") + ", and --strict allows none");
  (settings.diff ? print_differences : print_objects)(result.imports, settings.output);
  return success;
}

ExitCode import_cluster(const ImportSettings& settings) {
  if (!settings.choice.release_name.empty())
    return complain(bad_usage, "--name is the release's name for values, and no -f gives any");
  auto cluster = kube::load_config(settings.cluster);
  if (!cluster) return complain(bad_usage, cluster.error());
  kube::Client client(std::move(*cluster));
  const auto sets = net::run_until_done(list_all(&client, runner_sets.collection(settings.choice.space)));
  if (!sets && sets.error().not_found())
    return complain(
        failure, formatted("the cluster has no {}s, so ARC is not installed; give values with -f", Importer::set_kind));
  if (!sets)
    return complain(failure,
                    formatted("cannot list {}s at {}: {}", Importer::set_kind, client.server(), sets.error().message));
  Importer importer(&settings.choice, {}, &client);
  for (const Json& set : *sets) importer.add_set({.content = set});
  return report(std::move(importer).finish(), settings);
}

ExitCode import_pools(const ImportSettings& settings) {
  if (settings.diff && settings.output == "values") return complain(bad_usage, "--diff cannot go with -o values");
  if (settings.files.empty()) return import_cluster(settings);
  std::deque<SourceFile> files;
  std::vector<std::string> unread;
  const auto items = read_items(settings.files, files, &unread);
  if (!items) return items.error();
  if (items->empty() && unread.empty())
    return complain(bad_usage, "there is nothing to import in " + join(settings.files, ", "));
  Importer importer(&settings.choice, *items, nullptr);
  if (const auto added = importer.add_files(); !added) return complain(bad_usage, added.error());
  ImportResult result = std::move(importer).finish();
  result.warnings.append_range(unread);
  return report(result, settings);
}

}  // namespace

Command import_command() {
  const auto settings = std::make_shared<ImportSettings>();
  Command command{.name = "import",
                  .summary = "Turn ARC's releases, values or AutoscalingRunnerSets into RunnerPools",
                  .action = [settings] { return import_pools(*settings); }};
  ImportChoice& choice = settings->choice;
  command.add(repeated_flag("SET", "", "Only the AutoscalingRunnerSets or releases of these names", &choice.names));
  command.add(repeated_flag(
      "-f,--filename", "FILE",
      "Values, which merge as in Helm; Flux's HelmReleases, Argo CD's Applications or AutoscalingRunnerSets, "
      "with what they refer to; a folder of these; - for standard input. Without it, the cluster's sets",
      &settings->files));
  command.add(text_flag("--name", "NAME", "The Helm release's name, which the pool takes", &choice.release_name));
  command.add(namespace_flag("-n,--namespace", "The release's namespace, or only the sets and releases of this one",
                             &choice.space));
  command.add(namespace_flag(
      "--secret-namespace",
      "Take every pool's credentials from here. Without it, those that jobs could read go to berth-system",
      &choice.secret_space));
  command.add(
      toggle_flag("--show-secrets", "Print the release's own credentials too, as Secrets", &choice.show_secrets));
  command.add(toggle_flag("--strict", "Fail if there is any warning", &settings->strict));
  command.add(toggle_flag("--diff", "Print how each pool's runner pod differs from ARC's, and why", &settings->diff));
  Flag output = output_flag({"yaml", "json", "values"}, &settings->output);
  output.help += "; values are for the chart berth-pools";
  command.add(std::move(output));
  add_cluster_flags(command, &settings->cluster);
  return command;
}

}  // namespace berth::cli
