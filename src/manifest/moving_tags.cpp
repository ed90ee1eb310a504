#include "manifest/moving_tags.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "manifest/templates.hpp"

namespace berth::manifest {
namespace {

constexpr std::array container_lists{"initContainers", "containers"};

bool is_moving(JsonView container) {
  const std::string_view image = container["image"].view();
  const bool is_latest = image.ends_with(":latest") || !image.substr(image.rfind('/') + 1).contains(':');
  return !image.empty() && !image.contains('@') &&
         container["imagePullPolicy"].string(is_latest ? "Always" : "") == "Always";
}

}  // namespace

std::vector<std::string> moving_tags(const model::PoolSpec& spec, std::string_view pool) {
  const Json pod = runner_template(spec, pool);
  std::vector<std::string> images;
  for (const char* list : container_lists) {
    for (const JsonView container : JsonView(pod)["spec"][list].array()) {
      if (is_moving(container) && !std::ranges::contains(images, container["image"].view()))
        images.push_back(container["image"].string());
    }
  }
  return images;
}

void pin_images(JsonObject& pod_spec, const StringMap& digests) {
  for (const char* list : container_lists) {
    if (!pod_spec.contains(list)) continue;
    for (Json& container : array_at(pod_spec, list)) {
      const std::string image = JsonView(container)["image"].string();
      if (digests.contains(image)) container.as_object()["image"] = formatted("{}@{}", image, digests.at(image));
    }
  }
}

}  // namespace berth::manifest
