#include "control/pool/memory_use.hpp"

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "kube/resource.hpp"

namespace berth::control {

net::Task<Result<plan::MemoryUse>> read_memory_use(kube::Client* client, model::Key pool) {
  const auto nodes = co_await client->get(kube::node_metrics.collection(""));
  if (!nodes) co_return fail(nodes.error().not_found() ? "the cluster has no metrics API" : nodes.error().message);
  const std::string selector = percent_encode(formatted("{}={}", model::label::pool, pool.name));
  const auto pods = co_await client->get(kube::pod_metrics.collection(pool.space) + "?labelSelector=" + selector);
  if (!pods) co_return fail(pods.error().message);

  plan::MemoryUse use;
  for (const JsonView node : JsonView(*nodes)["items"].array())
    use.nodes[node["metadata"]["name"].string()] = model::Resources::from_json(node["usage"])["memory"];
  for (const JsonView pod : JsonView(*pods)["items"].array()) {
    model::Resources sum;
    for (const JsonView container : pod["containers"].array()) sum += model::Resources::from_json(container["usage"]);
    use.pods[pod["metadata"]["name"].string()] = sum["memory"];
  }
  co_return use;
}

}  // namespace berth::control
