// Keeps the manual and the examples true.
#include <filesystem>
#include <set>

#include "base/text.hpp"
#include "base/yaml.hpp"
#include "net/files.hpp"
#include "tests/decisions/scene.hpp"

namespace berth::decisions {
namespace {

std::set<std::string> files_in(const char* folder) {
  std::set<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) paths.insert(entry.path());
  return paths;
}

std::string type_of(JsonView schema) {
  if (schema["enum"]) return "`" + join(schema["enum"].strings(), "`, `") + "`";
  if (schema["items"]) return schema["items"]["properties"] ? "list" : "list of " + type_of(schema["items"]);
  return schema["additionalProperties"] ? "map" : schema["type"].string("quantity");
}

/// Kubernetes' own types and conditions are described elsewhere.
bool is_opaque(std::string_view name, JsonView schema) {
  return schema["x-kubernetes-preserve-unknown-fields"] || name == "spec" || name == "conditions" ||
         name == "tolerations" || name == "nodeAffinity" || name == "env";
}

/// The path at which each structure was first listed.
using Shown = std::map<std::string, std::string>;

void add_rows(std::string& table, Shown& shown, const std::string& path, JsonView schema) {
  for (const auto& [name, value] : schema["properties"].object()) {
    const JsonView field(value);
    const std::string field_path = formatted("{}.{}", path, std::string_view(name));
    EXPECT_TRUE(field["description"]) << field_path;
    const std::string usual = field["default"].scalar();
    const bool required = std::ranges::contains(schema["required"].strings(), std::string_view(name));
    const JsonView inside = field["items"] ? field["items"]["properties"] : field["properties"];
    const bool is_large = inside.object().size() > 2 && !is_opaque(name, field);
    const auto first = is_large ? shown.try_emplace(to_text(inside.json()), field_path) : std::pair(shown.end(), true);
    table += formatted("| `{}` | {} | {} | {} |\n", field_path,
                       first.second ? type_of(field) : formatted("as `{}` above", first.first->second),
                       required ? "required" : (usual.empty() ? "" : "`" + usual + "`"), field["description"].view());
    if (is_opaque(name, field) || !first.second) continue;
    add_rows(table, shown, field_path, field);
    add_rows(table, shown, field_path + "[]", field["items"]);
  }
}

TEST(Docs, TheApiReferenceMatchesTheCrds) {
  const std::string manual = net::read_file("docs/api.md").value();
  std::string wanted = manual.substr(0, manual.find("-->\n") + 4);
  JsonArray crds;
  for (const std::string& path : files_in("deploy/crds")) {
    const Json file = yaml(net::read_file(path).value());
    const JsonArray kinds = JsonView(file)["items"] ? file.at("items").as_array() : JsonArray(1, file);
    crds.insert(crds.begin(), kinds.begin(), kinds.end());
  }
  Shown shown;
  for (const Json& crd : crds) {
    const JsonView schema = crd.at("spec").at("versions").at(0).at("schema").at("openAPIV3Schema");
    wanted += formatted("\n## {}\n\n{}\n\n| Field | Type | Default | Meaning |\n|---|---|---|---|\n",
                        JsonView(crd)["spec"]["names"]["kind"].view(), schema["description"].view());
    for (const char* part : {"spec", "status"}) add_rows(wanted, shown, part, schema["properties"][part]);
  }
  ASSERT_TRUE(net::write_file("build/api.md", wanted));
  EXPECT_TRUE(manual == wanted) << "to update it: cp build/api.md docs/api.md";
}

TEST(Docs, EveryLinkLeadsToAFile) {
  std::set<std::string> pages = files_in("docs");
  std::erase_if(pages, [](const std::string& name) { return !name.ends_with(".md"); });
  pages.insert("README.md");
  for (const std::string& page : pages) {
    const std::string text = net::read_file(page).value();
    for (auto start = text.find("]("); start != std::string::npos; start = text.find("](", start + 1)) {
      const std::string target = text.substr(start + 2, text.find_first_of(")#", start) - start - 2);
      if (target.empty() || target.contains("://")) continue;
      EXPECT_TRUE(exists(std::filesystem::path(page).parent_path() / target)) << page << " links to " << target;
    }
  }
}

}  // namespace
}  // namespace berth::decisions
