#include "bench/support/fleet_data.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "bench/support/harness.hpp"
#include "net/files.hpp"

namespace berth::bench {
namespace {

/// The files quote nothing, so a comma always ends a cell.
std::vector<StringMap> read_table(std::string_view name) {
  const Words lines = split(trim(must(net::read_file(formatted("{}/{}", FLEET_DATA, name)))), '\n');
  const Words columns = split(trim(lines.at(0)), ',');
  std::vector<StringMap> rows;
  for (std::size_t line = 1; line < lines.size(); ++line) {
    const Words cells = split(trim(lines[line]), ',');
    if (cells.size() != columns.size())
      throw std::runtime_error(formatted("line {} of {} has the wrong number of cells", line + 1, name));
    StringMap& row = rows.emplace_back();
    for (std::size_t column = 0; column < columns.size(); ++column) row[columns[column]] = cells[column];
  }
  return rows;
}

int number_in(const std::string& cell) {
  return cell.empty() ? 0 : std::stoi(cell);
}

}  // namespace

int FleetPool::jobs_per_machine() const {
  return std::min({machine.cpu_millis / (cpu * 1000), machine.memory_mib / (memory_gib * 1024),
                   gpus > 0 ? machine.gpus / gpus : machine.pods});
}

std::vector<MachineType> read_machine_types() {
  std::vector<MachineType> types;
  for (const StringMap& row : read_table("nodes.csv")) {
    types.push_back({.name = row.at("instance_type"),
                     .arch = row.at("arch"),
                     .cpu_millis = number_in(row.at("allocatable_cpu_m")),
                     .memory_mib = number_in(row.at("allocatable_memory_mib")),
                     .gpus = number_in(row.at("gpus")),
                     .pods = number_in(row.at("max_pods")),
                     .fleets = split(row.at("node_fleets"), ';')});
  }
  return types;
}

std::vector<FleetPool> read_fleet_pools() {
  const std::vector<MachineType> types = read_machine_types();
  std::vector<FleetPool> pools;
  for (const StringMap& row : read_table("runners.csv")) {
    const auto type = std::ranges::find(types, row.at("instance_type"), &MachineType::name);
    if (type == types.end()) throw std::runtime_error("nodes.csv lacks " + row.at("instance_type"));
    pools.push_back({.name = row.at("name"),
                     .cpu = number_in(row.at("cpu")),
                     .memory_gib = number_in(row.at("memory_gib")),
                     .gpus = number_in(row.at("gpu")),
                     .node_fleet = row.at("node_fleet"),
                     .machine = *type,
                     .jobs_in_30_days = number_in(row.at("jobs_30d")),
                     .peak_jobs = number_in(row.at("peak_concurrency"))});
  }
  return pools;
}

}  // namespace berth::bench
