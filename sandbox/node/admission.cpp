#include "sandbox/node/admission.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/text.hpp"

namespace berth::sandbox {
namespace {

/// Leaves room to add up many of them.
constexpr std::int64_t largest_amount = std::numeric_limits<std::int64_t>::max() / 16;
constexpr std::size_t max_digits = 18;

struct Scale {
  std::int64_t power_of_ten = 0;
  int power_of_two = 0;
};

std::optional<Scale> scale_of(std::string_view suffix) {
  if (suffix.empty()) return Scale{};
  if (const auto index = std::string_view("KMGTPE").find(suffix[0]); suffix.substr(1) == "i" && index < 6) {
    return Scale{.power_of_two = 10 * static_cast<int>(index + 1)};
  }
  if (const auto index = std::string_view("num kMGTPE").find(suffix[0]);
      suffix.size() == 1 && index < 10 && index != 3) {
    return Scale{.power_of_ten = 3 * static_cast<std::int64_t>(index) - 9};
  }
  if (suffix[0] != 'e' && suffix[0] != 'E') return std::nullopt;
  const auto exponent = parse_integer(suffix.substr(suffix.substr(1).starts_with('+') ? 2 : 1));
  if (!exponent || *exponent > 30 || *exponent < -30) return std::nullopt;
  return Scale{.power_of_ten = *exponent};
}

void add(Resources& total, const Resources& more) {
  for (const auto& [name, amount] : more) total[name] = std::min(total[name] + amount, largest_amount);
}

void raise(Resources& peak, const Resources& other) {
  for (const auto& [name, amount] : other) peak[name] = std::max(peak[name], amount);
}

std::int64_t amount_of(const Resources& resources, std::string_view name) {
  const auto found = resources.find(name);
  return found == resources.end() ? 0 : found->second;
}

bool satisfies(JsonView requirement, JsonView value) {
  const std::string_view operation = requirement["operator"].view();
  const std::vector<std::string> values = requirement["values"].strings();
  const bool listed = value && std::ranges::contains(values, value.view());
  if (operation == "In" || operation == "NotIn") return listed == (operation == "In");
  if (operation == "Exists" || operation == "DoesNotExist") return bool(value) == (operation == "Exists");
  const auto number = parse_integer(value.view());
  const auto bound = values.empty() ? std::nullopt : parse_integer(values[0]);
  return number && bound && (operation == "Gt" ? *number > *bound : *number < *bound);
}

bool matches_term(JsonView term, JsonView metadata) {
  const JsonArray& expressions = term["matchExpressions"].array();
  const JsonArray& fields = term["matchFields"].array();
  return !(expressions.empty() && fields.empty()) && std::ranges::all_of(expressions, [&](JsonView each) {
    return satisfies(each, metadata["labels"][each["key"].view()]);
  }) && std::ranges::all_of(fields, [&](JsonView each) { return satisfies(each, metadata["name"]); });
}

bool tolerates(JsonView toleration, JsonView taint) {
  const auto agrees = [&](std::string_view field) {
    return toleration[field].view().empty() || toleration[field].view() == taint[field].view();
  };
  return agrees("key") && agrees("effect") &&
         (toleration["operator"].view() == "Exists" || toleration["value"].view() == taint["value"].view());
}

}  // namespace

std::optional<std::int64_t> parse_thousandths(std::string_view quantity) {
  const std::string_view number = quantity.substr(0, quantity.find_first_not_of("0123456789."));
  const auto scale = scale_of(quantity.substr(number.size()));
  std::string digits(number);
  const auto point = digits.find('.');
  if (point != std::string::npos) digits.erase(point, 1);
  const auto mantissa = digits.size() <= max_digits ? parse_integer(digits) : std::nullopt;
  if (!scale || !mantissa) return std::nullopt;

  const std::int64_t decimals = point == std::string::npos ? 0 : static_cast<std::int64_t>(digits.size() - point);
  const std::int64_t exponent = scale->power_of_ten + 3 - decimals;
  // Powers of ten are exact in a long double and their inverses are not, so divide.
  const long double power = std::pow(10.0L, static_cast<long double>(std::abs(exponent)));
  const long double binary = std::ldexp(static_cast<long double>(*mantissa), scale->power_of_two);
  const long double amount = std::ceil(exponent < 0 ? binary / power : binary * power);
  if (amount > static_cast<long double>(largest_amount)) return std::nullopt;
  return static_cast<std::int64_t>(amount);
}

Resources read_resources(JsonView list) {
  Resources resources;
  for (const auto& [name, quantity] : list.string_map()) {
    resources[name] = parse_thousandths(quantity).value_or(largest_amount);
  }
  return resources;
}

Resources effective_requests(JsonView spec) {
  Resources running;
  Resources peak;
  for (const JsonView container : spec["initContainers"].array()) {
    Resources with_sidecars = read_resources(container["resources"]["requests"]);
    add(with_sidecars, running);
    raise(peak, with_sidecars);
    if (container["restartPolicy"].view() == "Always") running = std::move(with_sidecars);
  }
  for (const JsonView container : spec["containers"].array()) {
    add(running, read_resources(container["resources"]["requests"]));
  }
  raise(peak, running);
  for (const auto& [name, amount] : read_resources(spec["resources"]["requests"])) peak[name] = amount;
  add(peak, read_resources(spec["overhead"]));
  peak["pods"] = 1000;
  return peak;
}

std::optional<Rejection> check_fit(const Resources& requests, const Resources& used, const Resources& allocatable) {
  std::vector<std::string> names{"pods", "cpu", "memory"};
  for (const auto& [name, amount] : requests) names.push_back(name);
  for (const std::string& name : names) {
    const std::int64_t wanted = amount_of(requests, name);
    if (wanted == 0 || wanted + amount_of(used, name) <= amount_of(allocatable, name)) continue;
    const std::int64_t unit = name == "cpu" ? 1 : 1000;
    return Rejection{
        .reason = "OutOf" + name,
        .message = formatted("Node didn't have enough resource: {}, requested: {}, used: {}, capacity: {}", name,
                             wanted / unit, amount_of(used, name) / unit, amount_of(allocatable, name) / unit)};
  }
  return std::nullopt;
}

std::optional<Rejection> check_placement(JsonView spec, JsonView node) {
  const JsonView metadata = node["metadata"];
  const JsonView required = spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
  const bool selected = std::ranges::includes(metadata["labels"].string_map(), spec["nodeSelector"].string_map());
  const bool drawn = !required || std::ranges::any_of(required["nodeSelectorTerms"].array(),
                                                      [&](JsonView term) { return matches_term(term, metadata); });
  if (!selected || !drawn) return Rejection{"NodeAffinity", "Predicate NodeAffinity failed"};

  for (const JsonView taint : node["spec"]["taints"].array()) {
    const bool tolerated =
        std::ranges::any_of(spec["tolerations"].array(), [&](JsonView each) { return tolerates(each, taint); });
    if (taint["effect"].view() == "NoExecute" && !tolerated) {
      return Rejection{"TaintToleration", "Predicate TaintToleration failed"};
    }
  }
  return std::nullopt;
}

}  // namespace berth::sandbox
