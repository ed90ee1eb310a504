#include "cli/definitions.hpp"

#include <array>

#include "base/yaml.hpp"

namespace berth::cli {
namespace {

constexpr std::array manifests{
#include "manifests.inc"
};

std::vector<Json> read_all() {
  std::vector<Json> objects;
  for (const std::string_view manifest : manifests) {
    for (const Json& document : parse_yaml_documents(manifest).value()) {
      const JsonView items = JsonView(document)["items"];
      objects.append_range(items ? items.array() : JsonArray(1, document));
    }
  }
  return objects;
}

}  // namespace

const std::vector<Json>& definitions() {
  static const std::vector<Json> all = read_all();
  return all;
}

}  // namespace berth::cli
