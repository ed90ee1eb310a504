#include <algorithm>

#include "base/text.hpp"
#include "cli/doctor.hpp"

namespace berth::cli {

/// A pool's status outlives its operator, so the Lease is the one sign that an operator runs.
net::Task<Findings> check_leader(const Examination* examination) {
  const model::Key key{examination->settings->own_namespace, "berth"};
  const std::string subject = "Lease " + key.text();
  const auto lease = co_await examination->client->get(kube::leases.object(key));
  if (!lease && lease.error().not_found())
    co_return Findings(1, skipped(subject, "is not there, so no operator has run with --leader-elect"));
  if (!lease) co_return Findings(1, unreadable(subject, lease.error()));

  const JsonView spec = JsonView(*lease)["spec"];
  const std::string holder = printable(spec["holderIdentity"].view(), 100);
  const Duration age = net::wall_time() - parse_time(spec["renewTime"].view()).value_or(Time());
  // Twice the duration, since this machine's clock is not the leader's.
  const std::chrono::seconds lapse(2 * std::clamp<std::int64_t>(spec["leaseDurationSeconds"].integer(), 1, 3600));
  if (!holder.empty() && age < lapse) co_return Findings(1, passed(subject, holder + " runs the pools"));
  co_return Findings(1, failed(subject, "no replica holds it, so nothing runs the pools and their status is old",
                               formatted("look at the operator's pods and their logs in the namespace {}", key.space)));
}

}  // namespace berth::cli
