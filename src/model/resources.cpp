#include "model/resources.hpp"

#include <algorithm>
#include <limits>

namespace berth::model {
namespace {

Milli saturating_sum(Milli left, Milli right) {
  Milli sum = 0;
  if (!__builtin_add_overflow(left, right, &sum)) return sum;
  return right > 0 ? std::numeric_limits<Milli>::max() : std::numeric_limits<Milli>::min();
}

Milli saturating_product(Milli amount, int count) {
  Milli product = 0;
  if (!__builtin_mul_overflow(amount, count, &product)) return product;
  return amount > 0 ? std::numeric_limits<Milli>::max() : std::numeric_limits<Milli>::min();
}

Resources limits_of(JsonView holder) {
  return Resources::from_json(holder["resources"]["limits"]);
}

Resources requests_of(JsonView holder) {
  Resources requests = limits_of(holder);
  for (const auto& [name, amount] : Resources::from_json(holder["resources"]["requests"])) requests.set(name, amount);
  return requests;
}

Resources sum_containers(JsonView pod_spec, Resources (*amounts_of)(JsonView)) {
  Resources sidecars;
  Resources init_peak;
  for (const JsonView container : pod_spec["initContainers"].array()) {
    if (container["restartPolicy"].view() == "Always") {
      sidecars += amounts_of(container);
    } else {
      init_peak.raise_to(sidecars + amounts_of(container));
    }
  }
  Resources total = sidecars;
  for (const JsonView container : pod_spec["containers"].array()) total += amounts_of(container);
  total.raise_to(init_peak);
  return total;
}

}  // namespace

Resources::Resources(std::initializer_list<Entry> entries) {
  for (const auto& [name, amount] : entries) set(name, amount);
}

Resources Resources::from_json(JsonView list) {
  Resources resources;
  for (const auto& member : list.object()) {
    if (const auto amount = parse_quantity(JsonView(member.value()).scalar())) resources.set(member.key(), *amount);
  }
  return resources;
}

JsonObject Resources::to_json() const {
  JsonObject list;
  for (const auto& [name, amount] : entries_) list[name] = format_quantity(amount);
  return list;
}

Milli Resources::operator[](std::string_view name) const {
  const auto found = std::ranges::find(entries_, name, &Entry::first);
  return found == entries_.end() ? 0 : found->second;
}

bool Resources::has(std::string_view name) const {
  return std::ranges::contains(entries_, name, &Entry::first);
}

void Resources::set(std::string_view name, Milli amount) {
  const auto place = std::ranges::lower_bound(entries_, name, {}, &Entry::first);
  if (place != entries_.end() && place->first == name) {
    place->second = amount;
  } else {
    entries_.emplace(place, name, amount);
  }
}

Resources& Resources::operator+=(const Resources& other) {
  for (const auto& [name, amount] : other) set(name, saturating_sum((*this)[name], amount));
  return *this;
}

Resources& Resources::operator-=(const Resources& other) {
  for (const auto& [name, amount] : other) set(name, saturating_sum((*this)[name], -amount));
  return *this;
}

Resources Resources::times(int count) const {
  Resources total;
  if (count <= 0) return total;
  for (const auto& [name, amount] : entries_) total.entries_.emplace_back(name, saturating_product(amount, count));
  return total;
}

void Resources::raise_to(const Resources& other) {
  for (const auto& [name, amount] : other) set(name, std::max((*this)[name], amount));
}

std::vector<std::string> Resources::lacking_in(const Resources& room) const {
  std::vector<std::string> names;
  for (const auto& [name, amount] : entries_) {
    if (amount > 0 && amount > room[name]) names.push_back(name);
  }
  return names;
}

int Resources::copies_in(const Resources& room, int most) const {
  Milli copies = most;
  for (const auto& [name, amount] : entries_) {
    if (amount > 0) copies = std::min(copies, room[name] / amount);
    if (copies <= 0) return 0;
  }
  return static_cast<int>(copies);
}

Resources in_scheduler_units(Resources amounts) {
  for (const auto& [name, amount] : amounts) {
    const Milli part = amount % one_unit;
    if (part > 0 && name != "cpu") amounts.set(name, saturating_sum(amount, one_unit - part));
  }
  return amounts;
}

Resources with_pod_slot(Resources requests) {
  requests.set("pods", one_unit);
  return requests;
}

Resources effective_requests(JsonView pod_spec) {
  Resources total = sum_containers(pod_spec, requests_of);
  for (const auto& [name, amount] : limits_of(pod_spec)) {
    // Huge pages cannot be overcommitted, so their limit counts whatever the containers ask for.
    if (!total.has(name) || name.starts_with("hugepages-")) total.set(name, amount);
  }
  for (const auto& [name, amount] : Resources::from_json(pod_spec["resources"]["requests"])) total.set(name, amount);
  return in_scheduler_units(total + Resources::from_json(pod_spec["overhead"]));
}

Resources effective_limits(JsonView pod_spec) {
  Resources total = sum_containers(pod_spec, limits_of);
  for (const auto& [name, amount] : limits_of(pod_spec)) total.set(name, amount);
  for (const auto& [name, amount] : Resources::from_json(pod_spec["overhead"])) {
    if (total.has(name)) total.set(name, saturating_sum(total[name], amount));
  }
  return total;
}

}  // namespace berth::model
