#include "model/resources.hpp"

#include <algorithm>
#include <bit>
#include <limits>

namespace berth::model {
namespace {

constexpr std::array<std::string_view, 5> common_names{"cpu", "memory", "pods", "ephemeral-storage", "nvidia.com/gpu"};

constexpr std::size_t position_of(std::string_view name) {
  return std::ranges::find(common_names, name) - common_names.begin();
}

std::uint8_t bit(std::size_t position) {
  return static_cast<std::uint8_t>(1U << position);
}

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
  for (const auto& member : holder["resources"]["requests"].object()) {
    if (const auto amount = parse_quantity(JsonView(member.value()).scalar())) requests.set(member.key(), *amount);
  }
  return requests;
}

Resources sum_containers(JsonView pod_spec, auto amounts_of) {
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

Resources with_pod_level(Resources total, JsonView pod_spec) {
  if (pod_spec["resources"]) {
    for (const auto& [name, amount] : limits_of(pod_spec).entries()) {
      // Huge pages cannot be overcommitted, so their limit counts whatever the containers ask for.
      if (!total.has(name) || name.starts_with("hugepages-")) total.set(name, amount);
    }
    for (const auto& [name, amount] : Resources::from_json(pod_spec["resources"]["requests"]).entries())
      total.set(name, amount);
  }
  return in_scheduler_units(total += Resources::from_json(pod_spec["overhead"]));
}

Milli unlisted_on_node(std::string_view name) {
  constexpr Milli no_limit = 1'000'000 * one_unit;
  if (name == attached_volumes) return no_limit;
  return name.starts_with(port_prefix) ? one_unit : 0;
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
  for (const auto& [name, amount] : entries()) list[name] = format_quantity(amount);
  return list;
}

std::vector<Resources::Entry> Resources::entries() const {
  std::vector<Entry> all = others_;
  for (std::size_t at = 0; at < common_.size(); ++at) {
    if ((is_set_ & bit(at)) != 0) all.emplace_back(common_names[at], common_[at]);
  }
  std::ranges::sort(all);
  return all;
}

Milli Resources::operator[](std::string_view name) const {
  if (const std::size_t at = position_of(name); at < common_.size()) return common_[at];
  const auto found = std::ranges::find(others_, name, &Entry::first);
  if (found != others_.end()) return found->second;
  return is_of_node_ ? unlisted_on_node(name) : 0;
}

Resources Resources::without(std::string_view name) const {
  Resources rest = *this;
  if (const std::size_t at = position_of(name); at < common_.size()) {
    rest.common_[at] = 0;
    rest.is_set_ &= static_cast<std::uint8_t>(~bit(at));
  }
  std::erase_if(rest.others_, [&](const Entry& entry) { return entry.first == name; });
  return rest;
}

Resources Resources::of_node() const {
  Resources room = *this;
  room.is_of_node_ = true;
  return room;
}

bool Resources::has(std::string_view name) const {
  const std::size_t at = position_of(name);
  return at < common_.size() ? (is_set_ & bit(at)) != 0 : std::ranges::contains(others_, name, &Entry::first);
}

void Resources::set(std::string_view name, Milli amount) {
  if (const std::size_t at = position_of(name); at < common_.size()) {
    common_[at] = amount;
    is_set_ |= bit(at);
    return;
  }
  const auto place = std::ranges::lower_bound(others_, name, {}, &Entry::first);
  if (place != others_.end() && place->first == name) {
    place->second = amount;
  } else {
    others_.emplace(place, name, amount);
  }
}

void Resources::combine(const Resources& other, auto operation) {
  for (unsigned left = other.is_set_; left != 0; left &= left - 1) {
    const int at = std::countr_zero(left);
    common_[at] = operation(common_[at], other.common_[at]);
  }
  is_set_ |= other.is_set_;
  for (const auto& [name, amount] : other.others_) set(name, operation((*this)[name], amount));
}

bool Resources::all_of(const Resources& other, auto visit) const {
  for (std::size_t at = 0; at < common_.size(); ++at) {
    if (!visit(common_[at], other.common_[at])) return false;
  }
  return std::ranges::all_of(others_, [&](const Entry& entry) { return visit(entry.second, other[entry.first]); });
}

Resources& Resources::operator+=(const Resources& other) {
  combine(other, [](Milli own, Milli more) { return saturating_sum(own, more); });
  return *this;
}

Resources& Resources::operator-=(const Resources& other) {
  combine(other, [](Milli own, Milli less) { return saturating_sum(own, -less); });
  return *this;
}

Resources Resources::times(int count) const {
  Resources total;
  if (count > 0) total.combine(*this, [&](Milli, Milli amount) { return saturating_product(amount, count); });
  return total;
}

void Resources::raise_to(const Resources& other) {
  combine(other, [](Milli own, Milli least) { return std::max(own, least); });
}

bool Resources::fits_in(const Resources& room) const {
  return all_of(room, [](Milli amount, Milli free) { return amount <= 0 || amount <= free; });
}

bool Resources::meets_debt_in(const Resources& room) const {
  return !all_of(room, [](Milli amount, Milli free) { return amount <= 0 || free >= 0; });
}

bool Resources::has_debt() const {
  return !all_of(*this, [](Milli amount, Milli) { return amount >= 0; });
}

std::vector<std::string> Resources::lacking_in(const Resources& room) const {
  std::vector<std::string> names;
  for (const auto& [name, amount] : entries()) {
    if (amount > 0 && amount > room[name]) names.push_back(name);
  }
  return names;
}

int Resources::copies_in(const Resources& room, int most) const {
  Milli copies = most;
  all_of(room, [&](Milli amount, Milli free) {
    if (amount > 0) copies = std::min(copies, free / amount);
    return copies > 0;
  });
  return static_cast<int>(std::max<Milli>(copies, 0));
}

Resources in_scheduler_units(Resources amounts) {
  for (const auto& [name, amount] : amounts.entries()) {
    const Milli part = amount % one_unit;
    if (part > 0 && name != "cpu") amounts.set(name, saturating_sum(amount, one_unit - part));
  }
  return amounts;
}

Resources with_pod_slot(Resources requests) {
  requests.set("pods", one_unit);
  return requests;
}

Resources pod_slots(int count) {
  return with_pod_slot({}).times(count);
}

Resources effective_requests(JsonView pod_spec) {
  return with_pod_level(sum_containers(pod_spec, requests_of), pod_spec);
}

Resources requests_in_force(JsonView pod) {
  const JsonView status = pod["status"];
  const bool will_never_grow = status["conditions"].find("type", "PodResizePending")["reason"].view() == "Infeasible";
  const auto in_force = [&](JsonView container) {
    const std::string_view name = container["name"].view();
    JsonView shown = status["containerStatuses"].find("name", name);
    if (!shown) shown = status["initContainerStatuses"].find("name", name);
    if (!shown["resources"]) return requests_of(container);
    Resources requests = will_never_grow ? Resources() : requests_of(container);
    requests.raise_to(Resources::from_json(shown["resources"]["requests"]));
    requests.raise_to(Resources::from_json(shown["allocatedResources"]));
    return requests;
  };
  return with_pod_level(sum_containers(pod["spec"], in_force), pod["spec"]);
}

Resources effective_limits(JsonView pod_spec) {
  Resources total = sum_containers(pod_spec, limits_of);
  for (const auto& [name, amount] : limits_of(pod_spec).entries()) total.set(name, amount);
  for (const auto& [name, amount] : Resources::from_json(pod_spec["overhead"]).entries()) {
    if (total.has(name)) total.set(name, saturating_sum(total[name], amount));
  }
  return total;
}

}  // namespace berth::model
