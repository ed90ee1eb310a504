#include "base/text.hpp"
#include "cli/doctor/doctor.hpp"
#include "cli/status/lease.hpp"

namespace berth::cli {

net::Task<Findings> check_leader(const Examination* examination) {
  model::Key key{examination->settings->own_namespace, "berth"};
  for (const ExaminedPool& pool : examination->pools) key = pool.lease.value_or(key);
  const std::string subject = "Lease " + key.text();
  const auto leader = co_await leader_of(examination->client, key);
  if (!leader && leader.error().not_found())
    co_return Findings(1, skipped(subject, "is not there, so no operator has run with --leader-elect"));
  if (!leader) co_return Findings(1, unreadable(subject, leader.error()));
  if (!leader->empty()) co_return Findings(1, passed(subject, *leader + " runs the pools"));
  co_return Findings(1, failed(subject, "no replica holds it, so nothing runs the pools and their status is old",
                               formatted("look at the operator's pods and their logs in the namespace {}", key.space)));
}

}  // namespace berth::cli
