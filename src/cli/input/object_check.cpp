#include "cli/input/object_check.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "cli/definitions.hpp"
#include "model/budget.hpp"
#include "model/node_group.hpp"
#include "model/pool_spec.hpp"

namespace berth::cli {
namespace {

using Errors = std::vector<model::FieldError>;

JsonView schema_of(std::string_view kind) {
  for (const JsonView definition : definitions()) {
    if (definition["spec"]["names"]["kind"].view() == kind)
      return JsonView(definition["spec"]["versions"].array().front())["schema"]["openAPIV3Schema"];
  }
  return {};
}

void check_amounts(const model::FieldReader& amounts) {
  if (amounts && !amounts.value().json().is_object()) amounts.refuse("must be a mapping");
  for (const auto& member : amounts.value().object()) {
    model::Milli amount = 0;
    amounts[member.key()].parse(amount, model::parse_quantity);
  }
}

void check_pod_spec(const model::FieldReader& spec) {
  std::vector holders{spec};
  for (const char* list : {"initContainers", "containers"}) holders.append_range(spec[list].items());
  for (const model::FieldReader& holder : holders) {
    check_amounts(holder["resources"]["requests"]);
    check_amounts(holder["resources"]["limits"]);
  }
  check_amounts(spec["overhead"]);
}

void check_name(const model::FieldReader& field) {
  const std::string_view name = field.required().value().view();
  const auto is_edge = [](char letter) { return letter == '-' || letter == '.'; };
  if (name.empty()) return;
  if (name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") != std::string_view::npos ||
      is_edge(name.front()) || is_edge(name.back()))
    field.refuse("must be lower-case letters, digits, dots and dashes, with a letter or digit at each end");
}

Errors check_own_kind(std::string_view kind, JsonView schema, JsonView object) {
  Errors errors = model::check_schema(schema, object);
  Errors more;
  if (object["apiVersion"].view() != model::api_version)
    more.push_back({"apiVersion", formatted("must be {}", model::api_version)});
  check_name(model::FieldReader(object["metadata"], "metadata", &more)["name"]);
  if (kind == "Budget") more.append_range(model::decode_budget(object).errors);
  if (kind == "NodeGroup") more.append_range(model::decode_node_group(object).errors);
  if (kind == "RunnerPool") more.append_range(model::decode_pool_spec(object).errors);
  if (kind == "WorkerPool") more.append_range(model::decode_worker_spec(object).errors);
  const model::FieldReader spec(object["spec"], "spec", &more);
  for (const char* pod : {"template", "workflowTemplate"})
    check_pod_spec(kind == "WorkerPool" ? spec[pod] : spec[pod]["spec"]);

  // What is inside a field of the wrong shape needs no word of its own.
  for (model::FieldError& error : more) {
    const auto covers = [&](const model::FieldError& known) {
      const bool is_void = known.detail == "is required" || known.detail.starts_with("must be a mapping");
      return error.path == known.path || (is_void && error.path.starts_with(known.path + "."));
    };
    if (std::ranges::none_of(errors, covers)) errors.push_back(std::move(error));
  }
  return errors;
}

}  // namespace

Errors check_object(std::string_view kind, JsonView object) {
  if (!object.json().is_object()) return {{"kind", "is required: this is not a Kubernetes object"}};
  if (kind.empty()) return {{"kind", "is required"}};
  if (const JsonView schema = schema_of(kind)) return check_own_kind(kind, schema, object);

  Errors errors;
  if (kind == "Pod") check_pod_spec({object["spec"], "spec", &errors});
  if (kind == "Node") {
    check_name(model::FieldReader(object["metadata"], "metadata", &errors)["name"]);
    const model::FieldReader status(object["status"], "status", &errors);
    check_amounts(status["capacity"] && !status["allocatable"] ? status["capacity"] : status["allocatable"].required());
    for (const auto& [key, value] : object["metadata"]["labels"].object()) {
      if (!value.is_string())
        errors.push_back({"metadata.labels." + printable(key, 80), "must be a string, in quotes"});
    }
  }
  const std::vector<std::string> kinds{"RunnerPool", "WorkerPool", "NodeGroup", "Budget", "Node", "Pod"};
  const bool is_misspelt =
      !std::ranges::contains(kinds, kind) && std::ranges::contains(kinds, lowercase(kind), lowercase);
  if (is_misspelt || object["apiVersion"].view().starts_with("berth.dev"))
    errors.push_back(
        {"kind", formatted("\"{}\" is not a known kind{}", printable(kind, 60), model::suggestion(kind, kinds))});
  return errors;
}

}  // namespace berth::cli
