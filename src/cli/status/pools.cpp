#include "cli/status/pools.hpp"

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "cli/flags.hpp"
#include "cli/status/lease.hpp"
#include "kube/watch.hpp"
#include "manifest/architecture.hpp"

namespace berth::cli {

Flag namespace_flag(std::string* space) {
  return namespace_flag("-n,--namespace", "Only the pools of this namespace", space);
}

ReportedPool read_reported_pool(kube::Resource resource, JsonView object) {
  const bool has_workers = resource.plural == kube::worker_pools.plural;
  ReportedPool pool{.key = kube::key_of(object),
                    .generation = object["metadata"]["generation"].integer(),
                    .spec = (has_workers ? model::decode_worker_spec : model::decode_pool_spec)(object).spec,
                    .status = explain::read_pool_status(object["status"]),
                    .lease = lease_in(object["status"]),
                    .valid_until = parse_time(object["status"]["validUntil"].view())};
  const JsonView recorded = object["status"]["architectures"];
  pool.spec = manifest::with_architectures(
      pool.spec, recorded ? manifest::read_rules(recorded) : manifest::rules_on_trust(pool.spec, pool.key.name));
  return pool;
}

net::Task<std::expected<void, kube::Error>> list_each(kube::Client* client, std::string collection,
                                                      std::function<void(JsonView)> on_object) {
  std::string page;
  do {
    const auto answer = co_await client->get(formatted("{}?limit=250&continue={}", collection, percent_encode(page)));
    if (!answer) co_return std::unexpected(answer.error());
    for (const JsonView object : JsonView(*answer)["items"].array()) on_object(object);
    page = JsonView(*answer)["metadata"]["continue"].string();
  } while (!page.empty());
  co_return std::expected<void, kube::Error>();
}

net::Task<Result<std::vector<ReportedPool>>> list_pools(kube::Client* client, std::string space) {
  std::vector<ReportedPool> pools;
  for (const kube::Resource resource : pool_resources) {
    const auto add = [&](JsonView object) { pools.push_back(read_reported_pool(resource, object)); };
    const auto listed = co_await list_each(client, resource.collection(space), add);
    if (listed) continue;
    const kube::Error& error = listed.error();
    if (error.not_found()) co_return fail(formatted("the cluster has no {}; run `berth install`", resource.plural));
    const std::string_view hint = error.status == 403 && space.empty() ? "; try one namespace, with -n" : "";
    co_return fail(formatted("cannot list {} at {}: {}{}", resource.plural, client->server(), error.message, hint));
  }
  co_return pools;
}

net::Task<Leases> lapsed_among(kube::Client* client, Leases leases) {
  Leases lapsed;
  for (const model::Key& lease : leases) {
    const auto leader = co_await leader_of(client, lease);
    if (leader ? leader->empty() : leader.error().not_found()) lapsed.insert(lease);
  }
  co_return lapsed;
}

}  // namespace berth::cli
