#include "sandbox/node/storage.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "net/log.hpp"

namespace berth::sandbox {
namespace {

constexpr std::string_view class_name = "standard";
constexpr std::string_view provisioner_name = "sandbox.berth.dev/local";

JsonObject volume_for(JsonView claim, const std::string& name, const std::string& host) {
  JsonObject term;
  array_at(term, "matchExpressions")
      .push_back(
          JsonObject{{"key", "kubernetes.io/hostname"}, {"operator", "In"}, {"values", to_json(std::vector{host})}});
  JsonObject affinity;
  array_at(object_at(affinity, "required"), "nodeSelectorTerms").push_back(term);

  const JsonView metadata = claim["metadata"];
  JsonObject spec{{"storageClassName", claim["spec"]["storageClassName"].view()},
                  {"accessModes", claim["spec"]["accessModes"].array()},
                  {"volumeMode", claim["spec"]["volumeMode"].view()},
                  {"capacity", claim["spec"]["resources"]["requests"].object()},
                  {"local", JsonObject{{"path", "/simulated/" + name}}},
                  {"nodeAffinity", std::move(affinity)},
                  {"claimRef", JsonObject{{"namespace", metadata["namespace"].view()},
                                          {"name", metadata["name"].view()},
                                          {"uid", metadata["uid"].view()}}}};
  if (std::ranges::contains(claim["spec"]["accessModes"].strings(), "ReadWriteMany")) {
    for (const char* key : {"local", "nodeAffinity"}) spec.erase(key);
    spec["nfs"] = JsonObject{{"server", "localhost"}, {"path", "/simulated/" + name}};
  }
  return {{"metadata", JsonObject{{"name", name}}}, {"spec", spec}};
}

}  // namespace

Provisioner::Provisioner(const Api* api)
    : api_(api), claims_(api, "/api/v1/persistentvolumeclaims", [this](const Object& claim, bool gone) {
        on_claim(*claim, gone);
      }) {}

net::Task<ApiReply> Provisioner::install() const {
  const JsonObject annotations{{"storageclass.kubernetes.io/is-default-class", "true"}};
  return api_->insist("POST", "/apis/storage.k8s.io/v1/storageclasses",
                      JsonObject{{"metadata", JsonObject{{"name", class_name}, {"annotations", annotations}}},
                                 {"provisioner", provisioner_name},
                                 {"volumeBindingMode", "WaitForFirstConsumer"}});
}

void Provisioner::on_claim(JsonView claim, bool gone) {
  const std::string name = "pvc-" + claim["metadata"]["uid"].string();
  const std::string node = claim["metadata"]["annotations"]["volume.kubernetes.io/selected-node"].string();
  if (gone) {
    if (volumes_.erase(name) != 0) writes_.spawn(write("DELETE", "/api/v1/persistentvolumes/" + name, {}));
  } else if (!node.empty() && volumes_.insert(name).second) {
    writes_.spawn(provide(claim.json(), name, node));
  }
}

net::Task<> Provisioner::provide(Json claim, std::string name, std::string node) {
  const ApiReply reply = co_await api_->insist("GET", "/api/v1/nodes/" + node);
  const std::string host = reply.view()["metadata"]["labels"]["kubernetes.io/hostname"].string(node);
  if (volumes_.contains(name)) co_await write("POST", "/api/v1/persistentvolumes", volume_for(claim, name, host));
}

net::Task<> Provisioner::write(std::string method, std::string path, Json body) {
  const ApiReply reply = co_await api_->insist(std::move(method), std::move(path), std::move(body));
  if (!reply.ok()) log::warning("a change to a volume was refused", {{"cause", reply.message()}});
}

}  // namespace berth::sandbox
