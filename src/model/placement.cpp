#include "model/placement.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace berth::model {
namespace {

Result<Percent> parse_percent(std::string_view text) {
  return parse_quantity(text).transform([](Milli thousandths) { return Percent{thousandths}; });
}

Resources read_resources(const FieldReader& field) {
  Resources resources;
  for (const auto& member : field.value().object()) {
    Milli amount = 0;
    field[member.key()].parse(amount, parse_quantity);
    resources.set(member.key(), amount);
  }
  return resources;
}

BurstSpec read_burst(const FieldReader& field, std::string_view max_field) {
  BurstSpec burst{.tolerations = field["tolerations"].value().array()};
  field["nodeLabelKey"].required().read(burst.node_label_key);
  field["nodeLabelValues"].read(burst.node_label_values);
  field[max_field].required().read(burst.max);
  field["exclusive"].read(burst.exclusive);
  return burst;
}

UniformSizing read_uniform(const FieldReader& field) {
  UniformSizing uniform{.allocatable = read_resources(field["allocatable"])};
  field["nodes"].required().read(uniform.nodes, 1);
  for (const auto& member : field["baselinePercent"].value().object())
    field["baselinePercent"][member.key()].parse(uniform.baseline[member.key()], parse_percent);
  return uniform;
}

}  // namespace

std::int64_t Percent::of(std::int64_t amount) const {
  return amount / whole * thousandths + amount % whole * thousandths / whole;
}

std::string Percent::text() const {
  return formatted("{}%", static_cast<double>(thousandths) / one_unit);
}

bool BurstSpec::has(const Node& node) const {
  const auto label = node.labels.find(node_label_key);
  return label != node.labels.end() &&
         (node_label_values.empty() || std::ranges::contains(node_label_values, label->second));
}

PlacementSpec read_placement(const FieldReader& field, std::string_view max_field) {
  PlacementSpec placement{.eligibility = field["eligibility"].value().string_map()};
  if (field["burst"]) placement.burst = read_burst(field["burst"], max_field);
  field["scaleUpDelay"].read(placement.scale_up_delay, 1s, true);
  field["preferredArch"].read(placement.preferred_arch);
  return placement;
}

std::optional<SizingSpec> read_sizing(const FieldReader& field) {
  if (!field) return std::nullopt;
  SizingSpec sizing{.headroom = read_resources(field["measured"]["headroom"])};
  if (!field["uniform"] == !field["measured"]) field.refuse("must have either uniform or measured");
  if (field["uniform"]) sizing.uniform = read_uniform(field["uniform"]);
  field["usablePercent"].parse(sizing.usable, parse_percent);
  return sizing;
}

std::optional<AutoscaleSpec> read_autoscale(const FieldReader& field) {
  if (!field) return std::nullopt;
  AutoscaleSpec autoscale;
  field["floor"].read(autoscale.floor, 1);
  field["memoryBudget"].parse(autoscale.memory_budget, parse_quantity);
  field["minAvailablePercent"].parse(autoscale.min_available, parse_percent);
  field["interval"].read(autoscale.interval, 1s, false);
  return autoscale;
}

}  // namespace berth::model
