#include "migration/import_draft.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "model/schema.hpp"

namespace berth::migration {
namespace {

/// Reading a template leaves empty lists and mappings where there was nothing.
void tidy(JsonObject& pod) {
  const auto drop_blank = [](JsonObject& object, std::initializer_list<std::string_view> keys) {
    for (const std::string_view key : keys) {
      if (object.contains(key) && is_blank(object[key])) object.erase(key);
    }
  };
  JsonObject& spec = object_at(pod, "spec");
  for (const std::string_view list : {"initContainers", "containers"}) {
    for (Json& container : array_at(spec, list)) {
      if (container.is_object()) drop_blank(container.get_object(), {"env", "volumeMounts", "resources"});
    }
  }
  drop_blank(spec, {"initContainers", "containers", "volumes", "tolerations"});
  drop_blank(object_at(pod, "metadata"), {"labels", "annotations"});
  drop_blank(pod, {"metadata", "spec"});
}

}  // namespace

bool is_blank(JsonView value) {
  const Json& json = value.json();
  return json.is_null() || json == "" || (json.is_structured() && value.array().empty() && value.object().empty());
}

JsonView ImportDraft::value(std::string_view path) const {
  JsonView view(values_);
  if (path.empty()) return view;
  for (const std::string& part : split(path, '.')) view = view[part];
  return view;
}

bool ImportDraft::read_mapping(const std::string& path, const std::vector<std::string>& known) {
  const JsonView field = value(path);
  if (is_blank(field)) return false;
  if (!field.json().is_object()) {
    refuse(path, "must be a mapping");
    return false;
  }
  for (const auto& [name, member] : field.object()) {
    if (member.is_null() || std::ranges::contains(known, std::string_view(name))) continue;
    warn(formatted("{}{}{}", path, path.empty() ? "" : ".", printable(name, 80)),
         "is not a known key, and is left out" + model::suggestion(name, known));
  }
  return true;
}

void ImportDraft::trace(std::string pool_path, std::string path, std::optional<Referent> within) {
  origins_[std::move(pool_path)] = {.path = std::move(path), .within = std::move(within)};
}

void ImportDraft::carry(const std::string& path, const std::string& pool_path) {
  trace(pool_path, path);
  if (!is_blank(value(path))) set(pool_path, value(path).json());
}

void ImportDraft::set(const std::string& pool_path, Json content) {
  const std::size_t dot = pool_path.rfind('.');
  mapping(pool_path.substr(0, dot))[pool_path.substr(dot + 1)] = std::move(content);
}

JsonObject& ImportDraft::mapping(std::string_view pool_path) {
  JsonObject* object = &pool_;
  for (const std::string& part : split(pool_path, '.')) object = &object_at(*object, part);
  return *object;
}

JsonObject& ImportDraft::add_object(std::string_view api_version, std::string_view kind, std::string_view name) {
  JsonObject metadata{{"name", name}};
  if (!key.space.empty()) metadata["namespace"] = key.space.text();
  return result.objects.emplace_back(JsonObject{{"apiVersion", api_version}, {"kind", kind}, {"metadata", metadata}})
      .get_object();
}

std::string ImportDraft::add_secret(const std::string& path, std::string_view suffix, const StringMap& data) {
  std::string name = formatted("{}-{}", key.name, suffix);
  if (options_->with_secrets) {
    add_object("v1", "Secret", name)["stringData"] = to_json(data);
    return name;
  }
  std::vector<std::string> keys;
  for (const auto& entry : data) keys.push_back(printable(entry.first, 120));
  warn(path, formatted("holds credentials, which are not printed; create the Secret {} with {}, or pass --show-secrets",
                       name, join(keys, ", ")));
  result.unprinted_secrets[name] = {std::move(keys), result.warnings.size() - 1};
  return name;
}

Imported ImportDraft::finish() && {
  tidy(runner);
  tidy(workflow);
  if (!runner.empty()) set("spec.template", runner);
  if (!workflow.empty()) set("spec.workflowTemplate", workflow);
  JsonObject& object = add_object(model::api_version, "RunnerPool", key.name);
  merge_values(object, pool_);

  // A field that has been refused is missing from the pool, which needs no second word.
  const std::vector<ImportNote> refused = result.errors;
  for (const model::FieldError& error : options_->check(result.objects.back())) {
    ImportNote note{.path = error.path};
    for (const auto& [pool_path, origin] : origins_) {
      if (!error.path.starts_with(pool_path)) continue;
      const std::string rest = error.path.substr(pool_path.size());
      note = origin;
      note.path += rest;
    }
    note.text = error.detail;
    const auto covers = [&](const ImportNote& known) { return note.path.starts_with(known.path); };
    if (std::ranges::none_of(refused, covers)) result.errors.push_back(std::move(note));
  }
  if (!result.errors.empty()) result.objects.clear();
  return std::move(result);
}

}  // namespace berth::migration
