#pragma once

#include <string>
#include <vector>

// The fleet that bench/data describes.
namespace berth::bench {

struct MachineType {
  std::string name;
  std::string arch;
  /// Allocatable.
  int cpu_millis = 0;
  int memory_mib = 0;
  int gpus = 0;
  int pods = 0;
  std::vector<std::string> fleets;
};

struct FleetPool {
  std::string name;
  /// What the workflow pod requests.
  int cpu = 0;
  int memory_gib = 0;
  int gpus = 0;
  std::string node_fleet;
  MachineType machine;
  int jobs_in_30_days = 0;
  int peak_jobs = 0;

  /// How many workflow pods fit on one of its machines.
  [[nodiscard]] int jobs_per_machine() const;
};

std::vector<MachineType> read_machine_types();
std::vector<FleetPool> read_fleet_pools();

}  // namespace berth::bench
