#include "model/budget.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace berth::model {
namespace {

LabelSelector read_selector(const FieldReader& field) {
  LabelSelector selector;
  for (const auto& [key, value] : field["matchLabels"].value().string_map())
    selector.requirements.push_back({key, "In", {value}});
  for (const FieldReader& expression : field["matchExpressions"].items()) {
    const Requirement& read = selector.requirements.emplace_back(decode_requirement(expression.value()));
    const bool needs_values = read.comparison == "In" || read.comparison == "NotIn";
    if (needs_values == read.values.empty())
      expression["values"].refuse(needs_values ? "must not be empty for In and NotIn" : "is only for In and NotIn");
  }
  return selector;
}

Resources read_amounts(const FieldReader& field) {
  Resources amounts;
  for (const auto& member : field.value().object()) {
    const std::string_view name = member.key();
    const bool is_known = name == runners_resource || name == "cpu" || name == "memory" || name == "pods" ||
                          name == "ephemeral-storage" || name.starts_with("hugepages-") || name.contains('/');
    Milli amount = -1;
    field[name].parse(amount, parse_quantity);
    // A misspelt name would limit nothing.
    if (!is_known || name.starts_with("requests.") || name.starts_with("limits.")) {
      field[name].refuse("must be runners, or what pods request, such as cpu, memory or nvidia.com/gpu");
    } else if (amount >= 0) {
      amounts.set(name, amount);
    }
  }
  return amounts;
}

}  // namespace

bool LabelSelector::matches(const StringMap& labels) const {
  return std::ranges::all_of(requirements, [&](const Requirement& requirement) {
    const auto found = labels.find(requirement.key);
    return holds(requirement, found == labels.end() ? nullptr : &found->second);
  });
}

bool Budget::covers(const Name& space, StringMap space_labels, const StringMap& pool_labels) const {
  space_labels["kubernetes.io/metadata.name"] = space;
  return namespaces.matches(space_labels) && pools.matches(pool_labels);
}

DecodedBudget decode_budget(JsonView object) {
  DecodedBudget decoded;
  const FieldReader field(object["spec"], "spec", &decoded.errors);
  Budget& budget = decoded.budget = {.name = object["metadata"]["name"].string(),
                                     .namespaces = read_selector(field["namespaceSelector"]),
                                     .pools = read_selector(field["poolSelector"]),
                                     .guaranteed = read_amounts(field["guaranteed"]),
                                     .max = read_amounts(field["max"])};
  field["weight"].read(budget.weight, 1);
  for (const auto& [name, amount] : budget.guaranteed.entries()) {
    if (budget.max.has(name) && amount > budget.max[name])
      field["guaranteed"][name].refuse(formatted("must not exceed max, {}", format_quantity(budget.max[name])));
  }
  return decoded;
}

Resources budget_charge(const SlotShape& shape) {
  Resources charge =
      with_pod_slot(shape.runner.requests) + with_pod_slot(shape.workflow.requests).times(shape.workflow_pods);
  charge.set(runners_resource, one_unit);
  return charge;
}

}  // namespace berth::model
