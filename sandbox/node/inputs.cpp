#include "sandbox/node/inputs.hpp"

#include <array>

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace berth::sandbox {
namespace {

/// The field names under which one kind of source appears in a pod.
struct Kind {
  std::string_view resource;
  std::string_view noun;
  std::string_view key_reference;
  std::string_view whole_reference;
  std::string_view volume;
};

constexpr std::array kinds{Kind{"secrets", "secret", "secretKeyRef", "secretRef", "secret"},
                           Kind{"configmaps", "configmap", "configMapKeyRef", "configMapRef", "configMap"}};

std::string name_in(JsonView reference) {
  return reference["name"].string(reference["secretName"].view());
}

std::string source_name(const Kind& kind, JsonView reference) {
  return formatted("{}/{}", kind.resource, name_in(reference));
}

/// Empty if the reference is absent, or optional and unmet.
Result<StringMap> content_of(const Kind& kind, JsonView reference, const Sources& sources) {
  if (!reference) return {};
  if (const auto found = sources.find(source_name(kind, reference)); found != sources.end()) return found->second;
  if (reference["optional"].boolean()) return {};
  return fail(formatted("{} \"{}\" not found", kind.noun, name_in(reference)));
}

/// Copies one key of a source to `target`, under a new name.
Result<> copy_key(const Kind& kind, JsonView reference, const std::string& key, const Sources& sources,
                  const std::string& name, StringMap& target) {
  const auto content = content_of(kind, reference, sources);
  if (!content) return fail(content.error());
  if (content->contains(key)) {
    target[name] = content->at(key);
  } else if (reference && !reference["optional"].boolean()) {
    return fail(formatted("couldn't find key {} in {} {}", key, kind.noun, name_in(reference)));
  }
  return {};
}

/// Reads "metadata.name" or "metadata.labels['a.b/c']".
std::string field_of(JsonView pod, std::string_view path) {
  const auto bracket = path.find('[');
  for (const std::string& step : split(path.substr(0, bracket), '.')) pod = pod[step];
  return (bracket == std::string_view::npos ? pod : pod[trim(path.substr(bracket), "[']")]).scalar();
}

/// A projected volume's sources, or the volume itself. No simulated container reads the API access volume.
std::vector<JsonView> parts_of(JsonView volume) {
  if (volume["name"].view().starts_with("kube-api-access-")) return {};
  const JsonArray& projected = volume["projected"]["sources"].array();
  return projected.empty() ? std::vector{volume} : std::vector<JsonView>(projected.begin(), projected.end());
}

Result<> add_files(const Kind& kind, JsonView reference, const Sources& sources, StringMap& files) {
  const auto content = content_of(kind, reference, sources);
  if (!content) return fail(content.error());
  if (reference["items"].array().empty()) files.insert(content->begin(), content->end());
  for (const JsonView item : reference["items"].array()) {
    auto copied = copy_key(kind, reference, item["key"].string(), sources, item["path"].string(), files);
    if (!copied) return copied;
  }
  return {};
}

Result<StringMap> files_of(JsonView pod, JsonView volume, const Sources& sources) {
  StringMap files;
  for (const JsonView part : parts_of(volume)) {
    for (const JsonView item : part["downwardAPI"]["items"].array()) {
      files[item["path"].string()] = field_of(pod, item["fieldRef"]["fieldPath"].view());
    }
    for (const Kind& kind : kinds) {
      if (const auto added = add_files(kind, part[kind.volume], sources, files); !added) return fail(added.error());
    }
  }
  return files;
}

}  // namespace

std::vector<JsonView> all_containers(JsonView pod) {
  std::vector<JsonView> containers;
  for (const std::string_view list : {"initContainers", "containers"}) {
    for (const JsonView container : pod["spec"][list].array()) containers.push_back(container);
  }
  return containers;
}

std::set<std::string> source_names(JsonView pod) {
  std::set<std::string> names;
  for (const Kind& kind : kinds) {
    const auto note = [&](JsonView reference) {
      if (reference) names.insert(source_name(kind, reference));
    };
    for (const JsonView container : all_containers(pod)) {
      for (const JsonView variable : container["env"].array()) note(variable["valueFrom"][kind.key_reference]);
      for (const JsonView from : container["envFrom"].array()) note(from[kind.whole_reference]);
    }
    for (const JsonView volume : pod["spec"]["volumes"].array()) {
      for (const JsonView part : parts_of(volume)) note(part[kind.volume]);
    }
  }
  return names;
}

StringMap source_content(std::string_view source_name, JsonView object) {
  const bool secret = source_name.starts_with("secrets/");
  StringMap content = secret ? StringMap() : object["data"].string_map();
  for (const auto& [key, encoded] : object[secret ? "data" : "binaryData"].string_map()) {
    content[key] = from_base64(encoded).value_or("");
  }
  return content;
}

Result<> check_volumes(JsonView pod, const Sources& sources) {
  for (const JsonView volume : pod["spec"]["volumes"].array()) {
    if (const auto files = files_of(pod, volume, sources); !files) return fail(files.error());
  }
  return {};
}

Result<StringMap> environment_of(JsonView pod, JsonView container, const Sources& sources) {
  StringMap environment;
  for (const JsonView from : container["envFrom"].array()) {
    for (const Kind& kind : kinds) {
      const auto content = content_of(kind, from[kind.whole_reference], sources);
      if (!content) return fail(content.error());
      for (const auto& [key, value] : *content) environment[from["prefix"].string() + key] = value;
    }
  }
  for (const JsonView variable : container["env"].array()) {
    const std::string name = variable["name"].string();
    const JsonView from = variable["valueFrom"];
    if (!from) environment[name] = variable["value"].string();
    if (from["fieldRef"]) environment[name] = field_of(pod, from["fieldRef"]["fieldPath"].view());
    for (const Kind& kind : kinds) {
      const JsonView reference = from[kind.key_reference];
      const auto copied = copy_key(kind, reference, reference["key"].string(), sources, name, environment);
      if (!copied) return fail(copied.error());
    }
  }
  return environment;
}

Result<std::string> read_mounted_file(JsonView pod, JsonView container, std::string_view path, const Sources& sources) {
  // The deepest mount hides the others.
  const std::string wanted = formatted("/{}/", trim(path, "/"));
  JsonView mount;
  std::size_t depth = 0;
  for (const JsonView each : container["volumeMounts"].array()) {
    const std::string root = formatted("/{}/", trim(each["mountPath"].view(), "/"));
    if (wanted.starts_with(root) && root.size() > depth) {
      mount = each;
      depth = root.size();
    }
  }
  const auto files = files_of(pod, pod["spec"]["volumes"].find("name", mount["name"].view()), sources);
  const std::string inner(trim(formatted("{}/{}", mount["subPath"].view(), wanted.substr(depth)), "/"));
  if (!files || !files->contains(inner)) return fail(formatted("no volume holds the file {}", path));
  return files->at(inner);
}

}  // namespace berth::sandbox
