// A pool's status outlives its operator, so the Lease is the one sign that an operator runs.
#include "cli/status/lease.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace berth::cli {

net::Task<std::expected<std::string, kube::Error>> leader_of(kube::Client* client, model::Key lease) {
  const kube::Answer answer = co_await client->get(kube::leases.object(lease));
  if (!answer) co_return std::unexpected(answer.error());
  const JsonView spec = JsonView(*answer)["spec"];
  const Duration age = net::wall_time() - parse_time(spec["renewTime"].view()).value_or(Time());
  // Twice the duration, since this machine's clock is not the leader's.
  const std::chrono::seconds lapse(2 * std::clamp<std::int64_t>(spec["leaseDurationSeconds"].integer(), 1, 3600));
  co_return age < lapse ? printable(spec["holderIdentity"].view(), 100) : std::string();
}

std::optional<model::Key> lease_in(JsonView status) {
  const std::vector<std::string> parts = split(status["lease"].view(), '/');
  if (parts.size() != 2) return std::nullopt;
  return model::Key{parts[0], parts[1]};
}

}  // namespace berth::cli
