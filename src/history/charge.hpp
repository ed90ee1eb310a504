#pragma once

#include "history/record.hpp"

// Room that was held, as resources times hours.
namespace berth::history {

/// By resource, in hours of a CPU, a GiB or a device.
using Amounts = std::map<std::string, double, std::less<>>;

/// These two stand among the resources: jobs that ran, and hours of a whole node.
inline constexpr std::string_view job_count = "jobs";
inline constexpr std::string_view node_hours = "node";

/// Whom room is charged to.
struct Account {
  std::string pool;
  std::string budget;
  std::string repository;
  std::string workflow;
  std::string node_labels;
  /// Placeholders, and runners without a job.
  bool is_idle = false;

  auto operator<=>(const Account&) const = default;
};

struct Charge {
  Account account;
  Time at;
  Amounts amounts;
};

/// Whether the resource is counted in bytes, and so priced by the GiB.
bool is_in_bytes(std::string_view resource);

void add(Amounts& sum, const Amounts& more, double times = 1);
Amounts amounts_of(const Holding& holding, Duration length);

/// A job pays for all the room of its slot from its start to its end, once it has ended.
std::vector<Charge> charges_of(const Record& record);

JsonObject encode(const Charge& charge);
Charge decode_charge(JsonView object);

}  // namespace berth::history
