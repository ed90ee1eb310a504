#include "manifest/architecture.hpp"

#include <algorithm>

#include "manifest/templates.hpp"
#include "manifest/workers.hpp"

namespace berth::manifest {
namespace {

void add_images(arch::ArchSubject& subject, const std::vector<std::string>& images) {
  for (const std::string& image : images) {
    if (!image.empty() && !std::ranges::contains(subject.images, image)) subject.images.push_back(image);
  }
}

arch::ArchSubject subject_of(const Json& pod, const model::PlacementSpec& placement) {
  arch::ArchSubject subject = arch::read_pool(JsonView(pod)["spec"], placement.preferred_arch);
  add_images(subject, std::exchange(subject.images, {}));
  return subject;
}

}  // namespace

std::map<std::string, arch::ArchSubject> architecture_subjects(const model::PoolSpec& spec, std::string_view pool) {
  const Json runner_pod = spec.workers ? worker_template(spec, pool) : runner_template(spec, pool);
  arch::ArchSubject runner = subject_of(runner_pod, spec.placement);
  if (!spec.has_workflow_pods()) {
    add_images(runner, spec.reserve.prepull);
    return {{"runner", runner}};
  }
  // A job's own image is not known ahead; those that are pulled for it stand in.
  arch::ArchSubject workflow = subject_of(workflow_template(spec), spec.workflow_placement);
  add_images(workflow, spec.reserve.prepull);
  if (spec.container_mode == model::ContainerMode::kubernetes) {
    add_images(runner, workflow.images);
    runner.pull_secrets.append_range(workflow.pull_secrets);
    runner.has_chosen |= workflow.has_chosen;
    return {{"runner", runner}};
  }
  // The hook starts the workflow pod with a container of the runner's image.
  add_images(workflow,
             {JsonView(runner_pod)["spec"]["containers"].find("name", model::runner_container)["image"].string()});
  workflow.pull_secrets.append_range(runner.pull_secrets);
  return {{"runner", runner}, {"workflow", workflow}};
}

ArchRules read_rules(JsonView recorded) {
  ArchRules rules;
  for (const char* side : {"runner", "workflow"}) {
    const JsonView rule = recorded[side];
    if (!rule) continue;
    rules[side] = {rule["allowed"].strings(), rule["pinned"].string(), rule["weighted"].string(),
                   static_cast<int>(std::clamp<std::int64_t>(rule["weight"].integer(), 0, 100))};
  }
  return rules;
}

Json to_record(const ArchRules& rules) {
  // As a merge patch, it has to name all that it clears.
  JsonObject record{{"runner", nullptr}, {"workflow", nullptr}};
  for (const auto& [side, rule] : rules) {
    record[side] = {{"allowed", to_json(rule.allowed)},
                    {"pinned", rule.pinned},
                    {"weighted", rule.weighted},
                    {"weight", rule.weight}};
  }
  return record;
}

ArchRules rules_on_trust(const model::PoolSpec& spec, std::string_view pool) {
  ArchRules rules;
  for (const auto& [side, subject] : architecture_subjects(spec, pool)) {
    if (!subject.preference.empty() && !subject.has_chosen) rules[side] = {.pinned = subject.preference};
  }
  return rules;
}

model::PoolSpec with_architectures(model::PoolSpec spec, const ArchRules& rules) {
  for (const auto& [side, rule] : rules) {
    Json& pod = side == "runner" ? spec.runner_template : spec.workflow_template;
    if (!pod.is_object()) pod.emplace_object();
    arch::apply_architecture({.rule = rule}, object_at(pod.get_object(), "spec"));
  }
  return spec;
}

}  // namespace berth::manifest
