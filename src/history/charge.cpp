#include "history/charge.hpp"

namespace berth::history {

bool is_in_bytes(std::string_view resource) {
  return resource == "memory" || resource == "ephemeral-storage" || resource.starts_with("hugepages-");
}

void add(Amounts& sum, const Amounts& more, double times) {
  for (const auto& [resource, amount] : more) sum[resource] += amount * times;
}

Amounts amounts_of(const Holding& holding, Duration length) {
  constexpr double gibibyte = 1U << 30U;
  const double hours = std::chrono::duration<double, std::ratio<3600>>(length).count();
  Amounts amounts{{std::string(node_hours), holding.node_share * hours}};
  for (const auto& [resource, milli] : holding.requests.entries())
    amounts[resource] = hours * static_cast<double>(milli) / model::one_unit / (is_in_bytes(resource) ? gibibyte : 1);
  return amounts;
}

std::vector<Charge> charges_of(const Record& record) {
  // A job that no message told of is known only by its runner.
  const std::optional<Time> start = record.job.empty() ? record.running_at : record.started_at;
  const std::optional<Time> end = record.ended_at ? record.ended_at : std::max(record.seen_at, start);
  if (record.is_open() || !start) return {};
  const auto charge = [&](const Holding& holding) {
    return Charge{{record.pool, record.budget, record.repository, record.workflow(), holding.node_labels},
                  *end,
                  amounts_of(holding, std::max<Duration>(*end - *start, 0s))};
  };
  std::vector<Charge> charges;
  charges.reserve(record.pods.size() + 1);
  for (const PodRecord& pod : record.pods) {
    if (pod.holding != Holding()) charges.push_back(charge(pod.holding));
  }
  if (charges.empty()) charges.push_back(charge({}));
  charges.front().amounts[std::string(job_count)] = 1;
  return charges;
}

JsonObject encode(const Charge& charge) {
  const Account& account = charge.account;
  return {{"pool", account.pool},
          {"budget", account.budget},
          {"repository", account.repository},
          {"workflow", account.workflow},
          {"nodeLabels", account.node_labels},
          {"idle", account.is_idle},
          {"at", format_time(charge.at)},
          {"amounts", JsonObject(charge.amounts.begin(), charge.amounts.end())}};
}

Charge decode_charge(JsonView object) {
  Charge charge{{object["pool"].string(), object["budget"].string(), object["repository"].string(),
                 object["workflow"].string(), object["nodeLabels"].string(), object["idle"].boolean()},
                parse_time(object["at"].view()).value_or(Time())};
  for (const auto& [resource, amount] : object["amounts"].object())
    charge.amounts[resource] = JsonView(amount).number();
  return charge;
}

}  // namespace berth::history
