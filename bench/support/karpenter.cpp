#include "bench/support/karpenter.hpp"

#include "base/text.hpp"
#include "net/files.hpp"

namespace berth::bench {
namespace {

constexpr std::string_view node_pool = R"(
apiVersion: karpenter.sh/v1
kind: NodePool
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      requirements:
        - {key: kubernetes.io/os, operator: In, values: [linux]}
        - {key: kubernetes.io/arch, operator: In, values: [amd64]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: karpenter.kwok.sh/instance-cpu, operator: Lt, values: ["17"]}
)";

void apply_object(Sandbox& sandbox, const Json& object) {
  must(net::write_file(sandbox.file("object.json"), berth::to_text(object)));
  sandbox.kubectl({"apply", "--filename", sandbox.file("object.json")});
}

}  // namespace

Karpenter::Karpenter(Sandbox* sandbox, Duration boot_time) : sandbox_(sandbox) {
  sandbox->kubectl({"create", "--filename", variable("KARPENTER_CRDS")});
  sandbox->kubectl({"wait", "--for=condition=Established", "crd", "--all"});
  apply_object(*sandbox,
               yaml(formatted("{{apiVersion: karpenter.kwok.sh/v1alpha1, kind: KWOKNodeClass, metadata: {{name: "
                              "default}}, spec: {{nodeRegistrationDelay: {}}}}}",
                              format_duration(boot_time))));
  program_.emplace(Words{variable("KARPENTER"), "--disable-leader-election"}, sandbox->file("karpenter.log"),
                   StringMap{{"KUBECONFIG", sandbox->file("kubeconfig")}});
}

void Karpenter::apply_node_pool(std::string_view name, const Json& spec) {
  apply_object(*sandbox_,
               merged(yaml(node_pool), JsonObject{{"metadata", JsonObject{{"name", name}}}, {"spec", spec}}));
}

JsonArray Karpenter::node_claims() {
  const Json list = must(net::run_until_done(sandbox_->cluster().get("/apis/karpenter.sh/v1/nodeclaims")));
  return JsonView(list)["items"].array();
}

}  // namespace berth::bench
