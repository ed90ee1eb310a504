#include "cli/migration/importer.hpp"

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "base/text.hpp"
#include "cli/input/object_check.hpp"
#include "cli/migration/kustomizations.hpp"
#include "kube/watch.hpp"
#include "net/loop.hpp"

namespace berth::cli {
namespace {

using migration::ImportNote;
using migration::Referent;
using migration::Release;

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

std::string joined(std::string_view outer, std::string_view inner) {
  return formatted("{}{}{}", outer, outer.empty() ? "" : ".", inner);
}

/// How many parts their files' paths share.
std::size_t nearness(const FileItem& one, const FileItem& other) {
  const std::filesystem::path left = one.file->name();
  const std::filesystem::path right = other.file->name();
  return std::distance(left.begin(), std::mismatch(left.begin(), left.end(), right.begin(), right.end()).first);
}

kube::Resource resource_of(std::string_view kind) {
  if (kind == "ServiceAccount") return kube::service_accounts;
  if (kind == "Role") return kube::roles;
  return kind == "Secret" ? kube::secrets : kube::config_maps;
}

}  // namespace

migration::ImportOptions Importer::options() {
  return {.space = choice_->space,
          .with_secrets = choice_->show_secrets,
          .find = [this](const Referent& referent) { return find(referent); },
          .check = [](JsonView pool) { return check_object("RunnerPool", pool); }};
}

std::vector<const FileItem*> Importer::items_of(const Referent& referent) const {
  std::map<std::size_t, std::vector<const FileItem*>> by_nearness;
  for (const FileItem& item : items_) {
    const model::Key key = kube::key_of(item.content);
    const bool is_elsewhere = !key.space.empty() && !referent.key.space.empty() && key.space != referent.key.space;
    if (item.kind == referent.kind && key.name == referent.key.name && !is_elsewhere)
      by_nearness[current_ != nullptr ? nearness(*current_, item) : 0].push_back(&item);
  }
  return by_nearness.empty() ? std::vector<const FileItem*>() : by_nearness.rbegin()->second;
}

const FileItem* Importer::item_of(const Referent& referent) const {
  const auto found = items_of(referent);
  return found.empty() ? nullptr : found.back();
}

JsonView Importer::find(const Referent& referent) {
  if (const auto found = items_of(referent); !found.empty()) {
    const auto other = std::ranges::find_if(
        found, [&](const FileItem* it) { return it->content.json() != found.back()->content.json(); });
    if (other != found.end()) {
      result_.mistakes.push_back(formatted("{}: {} {} is also at {}, and differs; give only the one that applies",
                                           found.back()->place_of(""), printable(referent.kind),
                                           printable(referent.key.name), (*other)->place_of("")));
    }
    used_.insert_range(found);
    return found.back()->content;
  }
  if (client_ == nullptr || referent.key.name.empty()) return {};
  const auto [entry, is_new] = fetched_.try_emplace(referent);
  if (!is_new) return entry->second;
  auto answer = net::run_until_done(client_->get(resource_of(referent.kind).object(referent.key)));
  if (!answer && !answer.error().not_found())
    result_.failure = formatted("cannot read {} {}: {}", referent.kind, referent.key.text(), answer.error().message);
  entry->second = std::move(answer).value_or(Json());
  return entry->second;
}

/// The one whose path ends like that. Failing that, one that the user has given by that bare name.
JsonView Importer::find_file(const std::string& path) {
  std::vector<const FileItem*> by_path;
  std::vector<const FileItem*> by_name;
  for (const FileItem& item : items_) {
    if (!item.kind.empty() || item.document > 0) continue;
    const std::filesystem::path own = std::filesystem::absolute(item.file->name()).lexically_normal();
    if (own.string().ends_with("/" + path)) by_path.push_back(&item);
    if (item.file->name() == std::filesystem::path(path).filename()) by_name.push_back(&item);
  }
  auto& found = by_path.empty() ? by_name : by_path;
  // The path starts at the repository's root, so a deeper file that ends alike is another.
  const auto depth_of = [](const FileItem* item) { return std::ranges::count(item->file->name(), '/'); };
  const auto least = found.empty() ? 0 : depth_of(std::ranges::min(found, {}, depth_of));
  std::erase_if(found, [&](const FileItem* item) { return depth_of(item) > least; });
  return found.size() == 1 ? (*used_.insert(found.front()).first)->content : JsonView();
}

JsonView Importer::chart_beside(const FileItem& values) const {
  const std::filesystem::path path = std::filesystem::path(values.file->name()).replace_filename("Chart.yaml");
  const auto chart = std::ranges::find_if(items_, [&](const FileItem& it) { return it.file->name() == path; });
  return chart != items_.end() ? chart->content : JsonView();
}

bool Importer::is_chosen(const std::string& space, const std::vector<std::string>& names) {
  if (!choice_->space.empty() && !space.empty() && space != choice_->space) return false;
  result_.names.append_range(names);
  return choice_->names.empty() || std::ranges::find_first_of(names, choice_->names) != names.end();
}

Importer::Place Importer::place_in(const Release& release, const FileItem* object) const {
  return [this, release, object](const std::string& field) {
    const std::string path = field.starts_with("--") ? field : joined(release.subchart, field);
    if (release.layers.empty()) return std::pair(object->place_of("spec"), path);
    // The last layer that has most of the field is the one that decided it.
    const migration::Layer layer =
        std::ranges::max(release.layers | std::views::reverse, {},
                         [&](const migration::Layer& it) { return depth_in(it.values, path); });
    const auto item = std::ranges::find(items_, layer.document, [](const FileItem& it) { return &it.content.json(); });
    return std::pair(item->place_of(layer.is_opaque ? layer.path : joined(layer.path, path)), path);
  };
}

/// `object` describes the release, unless the values came by themselves.
void Importer::add_release(const Release& release, const FileItem* object) {
  const auto* scale_set = release.values.if_contains("runnerScaleSetName");
  const std::string name = release.name.empty() && scale_set != nullptr ? JsonView(*scale_set).scalar() : release.name;
  const std::string object_name = object != nullptr ? object->content["metadata"]["name"].string() : "";
  if (!is_chosen(release.space, {name, release.umbrella, object_name})) return;
  if (release.is_anchor) {
    result_.warnings.push_back(
        formatted("{}: warning: {}: is left out, as the others seem only to merge it; if it is a release, set its "
                  "runnerScaleSetName",
                  place_in(release, object)("githubConfigUrl").first, printable(release.subchart)));
    return;
  }
  if (object != nullptr) result_.warnings.append_range(unapplied_changes(*object, items_));
  for (const ImportNote& note : release.warnings)
    result_.warnings.push_back(formatted("{}: warning: {}: {}", object->place_of(note.path), note.path, note.text));
  for (const ImportNote& note : release.errors)
    result_.mistakes.push_back(formatted("{}: {}: {}", object->place_of(note.path), note.path, note.text));
  if (!release.errors.empty() || release.is_unknown) return;
  migration::ImportOptions chosen = options();
  chosen.name = release.name;
  if (!release.space.empty()) chosen.space = release.space;
  result_.imports.push_back(migration::import_values(release.values, chosen));
  places_.push_back(place_in(release, object));
}

void Importer::add_values(const std::vector<const FileItem*>& files) {
  Release release{.name = choice_->release_name};
  for (const FileItem* file : files) release.add({file->content.json(), &file->content.json()});
  for (const Release& inner : migration::unnested(release, chart_beside(*files.front()))) add_release(inner, nullptr);
}

void Importer::add_set(const FileItem& item) {
  const model::Key key = kube::key_of(item.content);
  if (!is_chosen(key.space, {key.name})) return;
  if (item.file != nullptr) result_.warnings.append_range(unapplied_changes(item, items_));
  result_.imports.push_back(migration::import_runner_set(item.content, options()));
  places_.emplace_back([item, key](const std::string& path) {
    return std::pair(item.file != nullptr ? item.place_of(path) : key.text(), path);
  });
}

Result<> Importer::add_files() {
  const migration::Surroundings input{std::bind_front(&Importer::find, this),
                                      std::bind_front(&Importer::find_file, this)};
  bool has_releases = false;
  for (const FileItem& item : items_) {
    current_ = &item;
    if (item.kind == set_kind) add_set(item);
    for (const Release& release : migration::releases_of(item.content, input)) {
      add_release(release, &item);
      has_releases = true;
    }
  }
  current_ = nullptr;
  const bool has_objects = has_releases || std::ranges::contains(items_, set_kind, &FileItem::kind);
  // Files that were named merge, as for Helm. In a folder, each that has the chart's values is a release.
  std::vector<const FileItem*> named;
  std::vector<const FileItem*> found;
  for (const FileItem& item : items_) {
    if (!item.kind.empty() || used_.contains(&item)) continue;
    if (!item.is_in_folder) named.push_back(&item);
    if (item.is_in_folder && migration::has_chart_values(item.content)) found.push_back(&item);
  }
  if (!choice_->release_name.empty() && (has_objects ? 0 : found.size()) + (named.empty() ? 0 : 1) != 1)
    return fail("--name is the name of one release, whose values -f gives; a release in a manifest has its own");
  if (!named.empty() && has_objects)
    return fail(formatted("the input has both values and {}; import them one after the other",
                          has_releases ? "releases that do not use them" : formatted("{}s", set_kind)));
  if (!named.empty()) add_values(named);
  for (const FileItem* file : found) {
    if (!has_objects) add_values({file});
    if (has_objects)
      result_.warnings.push_back(file->place_of("") + ": warning: no release in the input uses these values");
  }
  if (!has_releases) name_unused();
  return {};
}

void Importer::collect(const migration::Imported& imported, const Place& place) {
  const auto line = [&](const ImportNote& note, std::string_view severity) {
    auto [where, path] = place(note.path);
    if (note.within) {
      const FileItem* item = item_of(*note.within);
      where = item != nullptr ? item->place_of(note.path) : note.within->kind + " " + note.within->key.text();
      path = note.path;
    }
    return formatted("{}: {}{}: {}", where, severity, path, note.text);
  };
  for (const ImportNote& note : imported.warnings) result_.warnings.push_back(line(note, "warning: "));
  for (const ImportNote& note : imported.errors) result_.mistakes.push_back(line(note, ""));
}

void Importer::name_unused() {
  for (const FileItem& item : items_) {
    // What the chart renders beside a set is ARC's own machinery.
    const bool is_charts = item.content["metadata"]["labels"]["app.kubernetes.io/part-of"].view() == "gha-rs";
    if (item.kind.empty() || item.kind == set_kind || item.is_in_folder || is_charts || used_.contains(&item)) continue;
    result_.warnings.push_back(formatted("{}: warning: kind: nothing is taken from {} {}", item.place_of("kind"),
                                         printable(item.kind, 60), printable(kube::key_of(item.content).text())));
  }
}

ImportResult Importer::finish() && {
  migration::move_exposed_credentials(result_.imports, choice_->secret_space);
  std::set<model::Key> pools;
  for (std::size_t index = 0; index < result_.imports.size(); ++index) {
    const migration::Imported& imported = result_.imports[index];
    collect(imported, places_[index]);
    if (imported.objects.empty() || pools.insert(kube::key_of(imported.objects.back())).second) continue;
    result_.mistakes.push_back(formatted("{}: the pool {} is there twice", places_[index]("metadata.name").first,
                                         kube::key_of(imported.objects.back()).text()));
  }
  // The releases of one umbrella chart have notes in common.
  for (auto* lines : {&result_.warnings, &result_.mistakes}) {
    std::set<std::string> seen;
    std::erase_if(*lines, [&](const std::string& line) { return !seen.insert(line).second; });
  }
  return std::move(result_);
}

}  // namespace berth::cli
