#include "migration/import.hpp"

#include <algorithm>
#include <cstdio>
#include <ranges>
#include <set>

#include "base/text.hpp"
#include "cli/flags.hpp"
#include "cli/input/import_input.hpp"
#include "cli/input/object_check.hpp"
#include "cli/output.hpp"
#include "kube/watch.hpp"

namespace berth::cli {
namespace {

using migration::ImportNote;
using migration::Referent;

constexpr std::string_view set_kind = "AutoscalingRunnerSet";
constexpr kube::Resource runner_sets{"/apis/actions.github.com/v1alpha1", "autoscalingrunnersets"};

struct Settings {
  std::vector<std::string> sets;
  std::vector<std::string> files;
  std::string name;
  std::string space;
  std::string secret_space;
  bool show_secrets = false;
  bool strict = false;
  std::string output;
  kube::ConfigChoice cluster;
};

/// How many keys of a path the values have.
int depth_in(JsonView values, std::string_view path) {
  int depth = 0;
  for (const std::string& part : split(path, '.')) {
    values = values[part.substr(0, part.find('['))];
    if (!values) break;
    ++depth;
  }
  return depth;
}

class Importer {
 public:
  Importer(const Settings* settings, std::vector<FileItem> items, kube::Client* client)
      : settings_(settings), items_(std::move(items)), client_(client) {}

  void add_values(const std::vector<FileItem>& layers) {
    JsonObject values;
    for (const FileItem& layer : layers) migration::merge_values(values, layer.content.object());
    take(migration::import_values(values, options()), [layers](const std::string& path) {
      // The last file that has most of the field is the one that decided it.
      const auto latest_first = layers | std::views::reverse;
      return std::ranges::max(latest_first, {}, [&](const FileItem& it) { return depth_in(it.content, path); })
          .place_of(path);
    });
  }

  void add_set(const FileItem& item) {
    const model::Key key = kube::key_of(item.content);
    if (!settings_->space.empty() && !key.space.empty() && key.space != settings_->space) return;
    set_names_.push_back(key.name);
    if (!settings_->sets.empty() && !std::ranges::contains(settings_->sets, key.name.text())) return;
    const auto place = [item, key](const std::string& path) {
      return item.file != nullptr ? item.place_of(path) : key.text();
    };
    if (!pools_.insert(key).second)
      return errors_.push_back(place("metadata.name") + ": metadata.name: is there twice");
    take(migration::import_runner_set(item.content, options()), place);
  }

  ExitCode finish() {
    for (const std::string& name : settings_->sets) {
      if (!std::ranges::contains(set_names_, name))
        return complain(bad_usage, formatted("there is no {} named \"{}\"{}", set_kind, printable(name, 70),
                                             model::suggestion(name, set_names_)));
    }
    migration::move_exposed_credentials(imports_, settings_->secret_space);
    for (std::size_t index = 0; index < imports_.size(); ++index) collect(imports_[index], places_[index]);
    name_unused();
    for (const std::string& warning : warnings_) std::fprintf(stderr, "%s\n", warning.c_str());
    if (!errors_.empty()) return refuse_input(errors_);
    if (!failure_.empty()) return complain(failure, failure_);
    if (objects_.empty()) return complain(bad_usage, formatted("there are no values and no {} to import", set_kind));
    if (settings_->strict && !warnings_.empty())
      return complain(failure, counted(std::ssize(warnings_), "warning") + ", and --strict allows none");

    if (settings_->output == "yaml") {
      for (const Json& object : objects_) print((objects_.size() > 1 ? "---\n" : "") + to_yaml(object));
    } else {
      const Json list{{"apiVersion", "v1"}, {"kind", "List"}, {"items", objects_}};
      print(to_format(objects_.size() > 1 ? list : objects_.front(), settings_->output));
    }
    return success;
  }

 private:
  migration::ImportOptions options() {
    return {.name = settings_->name,
            .space = settings_->space,
            .with_secrets = settings_->show_secrets,
            .find = [this](const Referent& referent) { return find(referent); },
            .check = [](JsonView pool) { return check_object("RunnerPool", pool); }};
  }

  [[nodiscard]] const FileItem* item_of(const Referent& referent) const {
    const FileItem* found = nullptr;
    for (const FileItem& item : items_) {
      const model::Key key = kube::key_of(item.content);
      const bool is_elsewhere = !key.space.empty() && !referent.key.space.empty() && key.space != referent.key.space;
      if (item.kind == referent.kind && key.name == referent.key.name && !is_elsewhere) found = &item;
    }
    return found;
  }

  JsonView find(const Referent& referent) {
    if (const FileItem* item = item_of(referent)) return (*used_.insert(item).first)->content;
    if (client_ == nullptr || referent.key.name.empty()) return {};
    const auto [entry, is_new] = fetched_.try_emplace(referent);
    if (!is_new) return entry->second;
    const kube::Resource other = referent.kind == "Role" ? kube::roles : kube::config_maps;
    const kube::Resource resource = referent.kind == "Secret" ? kube::secrets : other;
    auto answer = net::run_until_done(client_->get(resource.object(referent.key)));
    if (!answer && !answer.error().not_found())
      failure_ = formatted("cannot read {} {}: {}", referent.kind, referent.key.text(), answer.error().message);
    entry->second = std::move(answer).value_or(Json());
    return entry->second;
  }

  /// Where a field of the input is.
  using Place = std::function<std::string(const std::string&)>;

  void take(migration::Imported imported, Place place) {
    imports_.push_back(std::move(imported));
    places_.push_back(std::move(place));
  }

  void collect(const migration::Imported& imported, const Place& place) {
    const auto line = [&](const ImportNote& note, std::string_view severity) {
      std::string where = place(note.path);
      if (note.within) {
        const FileItem* item = item_of(*note.within);
        where = item != nullptr ? item->place_of(note.path) : note.within->kind + " " + note.within->key.text();
      }
      return formatted("{}: {}{}: {}", where, severity, note.path, note.text);
    };
    for (const ImportNote& note : imported.warnings) warnings_.push_back(line(note, "warning: "));
    for (const ImportNote& note : imported.errors) errors_.push_back(line(note, ""));
    for (const Json& object : imported.objects) objects_.push_back(object);
  }

  void name_unused() {
    for (const FileItem& item : items_) {
      // What the chart renders beside a set is ARC's own machinery.
      const bool is_charts = item.content["metadata"]["labels"]["app.kubernetes.io/part-of"].view() == "gha-rs";
      if (item.kind.empty() || item.kind == set_kind || is_charts || used_.contains(&item)) continue;
      warnings_.push_back(formatted("{}: warning: kind: nothing is taken from {} {}", item.place_of("kind"),
                                    printable(item.kind, 60), printable(kube::key_of(item.content).text())));
    }
  }

  const Settings* settings_;
  std::vector<FileItem> items_;
  kube::Client* client_;
  std::map<Referent, Json> fetched_;
  std::set<const FileItem*> used_;
  std::set<model::Key> pools_;
  std::vector<std::string> set_names_;
  std::vector<migration::Imported> imports_;
  std::vector<Place> places_;
  JsonArray objects_;
  std::vector<std::string> warnings_;
  std::vector<std::string> errors_;
  std::string failure_;
};

ExitCode import_cluster(const Settings& settings) {
  auto cluster = kube::load_config(settings.cluster);
  if (!cluster) return complain(bad_usage, cluster.error());
  kube::Client client(std::move(*cluster));
  const auto sets = net::run_until_done(list_all(&client, runner_sets.collection(settings.space)));
  if (!sets && sets.error().not_found())
    return complain(failure,
                    formatted("the cluster has no {}s, so ARC is not installed; give values with -f", set_kind));
  if (!sets)
    return complain(failure, formatted("cannot list {}s at {}: {}", set_kind, client.server(), sets.error().message));
  Importer importer(&settings, {}, &client);
  for (const Json& set : *sets) importer.add_set({.content = set});
  return importer.finish();
}

ExitCode import_pools(const Settings& settings) {
  std::deque<SourceFile> files;
  const auto items = read_items(settings.files, files);
  if (!items) return items.error();
  if (items->empty() && !settings.files.empty())
    return complain(bad_usage, "there is nothing to import in " + join(settings.files, ", "));
  std::vector<FileItem> layers;
  std::ranges::copy_if(*items, std::back_inserter(layers), [](const FileItem& item) { return item.kind.empty(); });
  if (layers.empty() && !settings.name.empty())
    return complain(bad_usage, "--name is the release's name for values, and no -f gives any");
  if (settings.files.empty()) return import_cluster(settings);
  if (!layers.empty() && std::ranges::contains(*items, set_kind, &FileItem::kind))
    return complain(bad_usage,
                    formatted("the input has both values and {}s; import them one after the other", set_kind));

  Importer importer(&settings, *items, nullptr);
  if (!layers.empty()) importer.add_values(layers);
  for (const FileItem& item : *items) {
    if (item.kind == set_kind) importer.add_set(item);
  }
  return importer.finish();
}

}  // namespace

Command import_command() {
  const auto settings = std::make_shared<Settings>();
  Command command{.name = "import",
                  .summary = "Turn ARC's Helm values or AutoscalingRunnerSets into RunnerPools",
                  .action = [settings] { return import_pools(*settings); }};
  command.add(repeated_flag("SET", "", "Only the AutoscalingRunnerSets of these names", &settings->sets));
  command.add(repeated_flag("-f,--filename", "FILE",
                            "Values, which merge as in Helm, or AutoscalingRunnerSets, and the hook template's "
                            "ConfigMap; - for standard input. Without it, the cluster's",
                            &settings->files));
  command.add(text_flag("--name", "NAME", "The Helm release's name, which the pool takes", &settings->name));
  command.add(
      namespace_flag("-n,--namespace", "The release's namespace, or only the sets of this one", &settings->space));
  command.add(namespace_flag(
      "--secret-namespace",
      "Take every pool's credentials from here. Without it, those that jobs could read go to berth-system",
      &settings->secret_space));
  command.add(
      toggle_flag("--show-secrets", "Print the release's own credentials too, as Secrets", &settings->show_secrets));
  command.add(toggle_flag("--strict", "Fail if there is any warning", &settings->strict));
  command.add(output_flag({"yaml", "json"}, &settings->output));
  add_cluster_flags(command, &settings->cluster);
  return command;
}

}  // namespace berth::cli
