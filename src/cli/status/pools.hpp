#pragma once

#include <array>
#include <ranges>
#include <set>

#include "cli/command.hpp"
#include "explain/explain.hpp"
#include "kube/client.hpp"

// How `berth status` and `berth explain` read pools.
namespace berth::cli {

inline constexpr std::array pool_resources{kube::runner_pools, kube::worker_pools};

using Leases = std::set<model::Key>;

struct ReportedPool {
  model::Key key;
  std::int64_t generation = 0;
  /// With the architectures in its status.
  model::PoolSpec spec;
  explain::PoolStatus status;
  std::optional<model::Key> lease;
  std::optional<Time> valid_until;

  /// The name that its pods are booked under, which tells the two kinds apart.
  [[nodiscard]] model::Key book() const {
    return {key.space, spec.workers ? model::worker_book(key.name) : key.name.text()};
  }
  [[nodiscard]] explain::Evidence evidence(const Leases& lapsed) const {
    const bool is_unattended = lease ? lapsed.contains(*lease) : valid_until && *valid_until <= net::wall_time();
    return {.status = &status, .spec = &spec, .generation = generation, .is_unattended = is_unattended};
  }
};

Flag namespace_flag(std::string* space);

ReportedPool read_reported_pool(kube::Resource resource, JsonView object);

/// Calls back with each object of a collection, a page at a time.
net::Task<std::expected<void, kube::Error>> list_each(kube::Client* client, std::string collection,
                                                      std::function<void(JsonView)> on_object);

/// Of both kinds, in one namespace or, if that is empty, in all.
net::Task<Result<std::vector<ReportedPool>>> list_pools(kube::Client* client, std::string space);

/// The Leases of these pools' operators.
Leases leases_of(const std::ranges::range auto& pools) {
  Leases leases;
  for (const ReportedPool& pool : pools) {
    if (pool.lease) leases.insert(*pool.lease);
  }
  return leases;
}

/// Those that nobody holds. One that may not be read is given the benefit of the doubt.
net::Task<Leases> lapsed_among(kube::Client* client, Leases leases);

}  // namespace berth::cli
