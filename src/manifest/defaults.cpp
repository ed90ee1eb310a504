#include "manifest/defaults.hpp"

#include "manifest/pod_edit.hpp"
#include "manifest/templates.hpp"

namespace berth::manifest {
namespace {

/// A pull-through mirror keeps the official image's path.
bool has_official_path(std::string_view image) {
  constexpr std::string_view path = "/actions/actions-runner";
  const std::size_t found = image.rfind(path);
  return found != std::string_view::npos && image.substr(found + path.size()).find_first_not_of(":@") != 0;
}

void adopt_requests(Json& pod_template, std::string_view container, JsonView given) {
  if (!lacks_requests(pod_template) || (!given["cpu"] && !given["memory"])) return;
  JsonArray& containers = array_at(object_at(pod_template.as_object(), "spec"), "containers");
  add_unless_named(containers, {{"name", container}});
  JsonObject& requests = object_at(object_at(*find_named(containers, container), "resources"), "requests");
  // A little memory alone would let a node take hundreds of jobs.
  requests["cpu"] = given["cpu"] ? given["cpu"].json() : Json(default_cpu);
  if (given["memory"]) requests["memory"] = given["memory"].json();
}

}  // namespace

void settle_start(model::PoolSpec& spec, JsonView record) {
  const auto image = image_of_unknown_start(spec);
  if (!image) return;
  const bool is_known = record["image"].view() == *image;
  if (is_known ? !record["startsByItself"].boolean() : has_official_path(*image))
    start_with_script(spec.runner_template);
}

void settle_requests(model::PoolSpec& spec, JsonView record) {
  adopt_requests(spec.runner_template, model::runner_container, record[model::runner_container]);
  adopt_requests(spec.workflow_template, model::job_container, record[model::job_container]);
}

}  // namespace berth::manifest
