#include "history/reports/prices.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/text.hpp"
#include "base/yaml.hpp"

namespace berth::history {
namespace {

using Mistakes = std::vector<std::string>;

void check_keys(JsonView object, const std::string& path, std::initializer_list<std::string_view> keys,
                Mistakes& mistakes) {
  for (const auto& [key, value] : object.object()) {
    if (!std::ranges::contains(keys, std::string_view(key)))
      mistakes.push_back(formatted("{}{}: unknown field; there are {}", path, printable(key, 60),
                                   join({keys.begin(), keys.end()}, ", ")));
  }
}

Amounts read_hourly(JsonView object, const std::string& path, Mistakes& mistakes) {
  if (object.object().empty()) mistakes.push_back(path + ": must give prices, such as {cpu: 0.03, memory: 0.004}");
  Amounts hourly;
  for (const auto& [key, value] : object.object()) {
    const std::string resource = key.contains('/') ? std::string(key) : lowercase(key);
    const std::string text = JsonView(value).scalar();
    double price = -1;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), price);
    const std::string where = formatted("{}.{}", path, printable(key, 60));
    if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(price)) {
      mistakes.push_back(where + ": must be a number such as 0.03, with a point and no currency");
    } else if (price < 0) {
      mistakes.push_back(where + ": must not be negative");
    } else if (resource != "cpu" && resource != node_hours && !is_in_bytes(resource) && !resource.contains('/')) {
      mistakes.push_back(where + ": is no resource; use cpu, memory, node or a name such as nvidia.com/gpu");
    }
    hourly[resource] = price;
  }
  if (hourly.contains(node_hours) && hourly.size() > 1)
    mistakes.push_back(path + ": the price of a node covers its resources, so give one or the other");
  return hourly;
}

}  // namespace

const Prices::Rule* Prices::rule_for(std::string_view node_labels) const {
  const std::vector<std::string> labels = split(node_labels, ',');
  const auto matches = [&](const Rule& rule) {
    return std::ranges::all_of(
        rule.labels, [&](const auto& it) { return std::ranges::contains(labels, it.first + "=" + it.second); });
  };
  const auto rule = std::ranges::find_if(nodes, matches);
  return rule == nodes.end() ? nullptr : &*rule;
}

Amounts Prices::hourly_on(std::string_view node_labels) const {
  const Rule* rule = rule_for(node_labels);
  if (rule == nullptr) return hourly;
  Amounts prices = rule->hourly;
  // The price of a node covers its resources.
  if (!prices.contains(node_hours) && !hourly.contains(node_hours)) prices.insert_range(hourly);
  return prices;
}

std::optional<double> Prices::cost_of(const Charge& charge) const {
  const Amounts prices = hourly_on(charge.account.node_labels);
  if (prices.empty()) return std::nullopt;
  double cost = 0;
  for (const auto& [resource, price] : prices) {
    if (const auto amount = charge.amounts.find(resource); amount != charge.amounts.end())
      cost += price * amount->second;
  }
  return cost;
}

Result<Prices> parse_prices(std::string_view text) {
  const auto documents = parse_yaml_documents(text);
  if (!documents) return fail(documents.error());
  const JsonView table = documents->size() == 1 ? JsonView(documents->front()) : JsonView();
  if (table.object().empty()) return fail("must be one YAML document, such as `hourly: {cpu: 0.03, memory: 0.004}`");
  Mistakes mistakes;
  check_keys(table, "", {"currency", "hourly", "nodes"}, mistakes);
  Prices prices{.currency = printable(table["currency"].scalar(), 10)};
  if (table["nodes"] && !table["nodes"].json().is_array()) mistakes.emplace_back("nodes: must be a list");
  if (table["hourly"] || table["nodes"].array().empty())
    prices.hourly = read_hourly(table["hourly"], "hourly", mistakes);
  for (const JsonView entry : table["nodes"].array()) {
    const std::string path = formatted("nodes[{}].", prices.nodes.size());
    check_keys(entry, path, {"labels", "hourly"}, mistakes);
    Prices::Rule& rule =
        prices.nodes.emplace_back(StringMap(), read_hourly(entry["hourly"], path + "hourly", mistakes));
    for (const auto& [key, value] : entry["labels"].object()) rule.labels[key] = JsonView(value).scalar();
    if (rule.labels.empty()) mistakes.push_back(path + "labels: must name the labels of the nodes");
  }
  if (!mistakes.empty()) return fail(join(mistakes, "\n  "));
  return prices;
}

}  // namespace berth::history
