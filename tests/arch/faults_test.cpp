// One test for each fault of noe that docs/architectures.md lists.
#include "admission/evictor.hpp"
#include "base/encoding.hpp"
#include "tests/arch/support.hpp"

namespace berth::arch_test {
namespace {

using NoeFault = Rig;

constexpr std::string_view two_terms = R"(
spec:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions: [{key: zone, operator: In, values: [a]}]
          - matchExpressions: [{key: burst, operator: In, values: [spot]}]
metadata: {labels: {team: red}})";

TEST_F(NoeFault, No01_AnAffinityIsNarrowedAndNeverWidened) {
  policy.match_node_labels = {"team"};
  const Json result = admitted(pod({registry.put_platforms("app:1", {"linux/arm64"})}, two_terms));
  EXPECT_EQ(terms_of(result.at("spec")), "zone In a & arch In arm64 | burst In spot & arch In arm64");
  EXPECT_EQ(result.at("spec").at("nodeSelector"), yaml("team: red"));
}

TEST_F(NoeFault, No02_ASinglePlatformComesFromTheConfigBlob) {
  policy.preferred = "amd64";
  registry.put_image("app:1", "linux/arm64");
  const Json result = admitted(pod({registry.image("app:1")}));
  EXPECT_EQ(terms_of(result.at("spec")), "arch In arm64");
  EXPECT_FALSE(JsonView(result)["spec"]["nodeSelector"]);
}

TEST_F(NoeFault, No03_AnIndexWithNothingSchedulableIsDeniedAndNotTakenForAmd64) {
  policy.schedulable = {"amd64", "arm64"};
  const std::string image = registry.put_platforms("app:1", {"linux/s390x", "linux/ppc64le"});
  const Json response = review(pod({image}));
  EXPECT_EQ(response.at("allowed"), false);
  EXPECT_THAT(JsonView(response)["status"]["message"].string(), HasSubstr(image + " has linux/ppc64le, linux/s390x"));
}

TEST_F(NoeFault, No04_AFailureOnAnIndexEntryIsAnErrorAndIsNotKept) {
  const JsonObject entry = registry.put_image("app", "linux/arm64");
  registry.put_index("app:1", JsonArray({entry}));
  registry.fault = [](const net::ServerRequest& request) -> std::optional<net::Response> {
    if (!request.path.contains("sha256:")) return std::nullopt;
    return net::Response{.status = 429, .headers = {{"retry-after", "0"}}};
  };
  EXPECT_EQ(platforms(registry.image("app:1")), formatted("error: {} answered 429", registry.host()));
  registry.fault = nullptr;
  EXPECT_TRUE(eventually([&] { return platforms(registry.image("app:1")) == "linux/arm64"; }));
}

TEST_F(NoeFault, No05_ADigestIsLookedUpAndBeatsTheTag) {
  registry.put_image("app:1", "linux/amd64");
  registry.put_image("app:latest", "linux/amd64");
  const std::string digest(registry.put_image("app", "linux/arm64").at("digest").as_string());
  EXPECT_EQ(platforms(registry.image("app@" + digest)), "linux/arm64");
  EXPECT_EQ(platforms(registry.image("app:1@" + digest)), "linux/arm64");
}

TEST_F(NoeFault, No06_TheTokenRequestCarriesCredentialsAndAccessTokenIsRead) {
  registry.auth = FakeRegistry::Auth::bearer;
  registry.login = "ann:pw";
  registry.token_field = "access_token";
  const std::string image = registry.put_platforms("app:1", {"linux/arm64"});
  EXPECT_EQ(platforms(image, with_secret("ci", registry.host(), "{username: ann, password: pw}")), "linux/arm64");
}

TEST_F(NoeFault, No07_ATokenStaysWithItsRegistry) {
  FakeRegistry other;
  options.client.insecure_hosts.push_back(other.host());
  registry.auth = other.auth = FakeRegistry::Auth::bearer;
  EXPECT_EQ(platforms(registry.put_platforms("team/app:1", {"linux/amd64"})), "linux/amd64");
  EXPECT_EQ(platforms(other.put_platforms("team/app:1", {"linux/arm64"})), "linux/arm64");
  EXPECT_THAT(registry.secrets_seen(), HasSubstr(registry.host() + "+"));
  EXPECT_THAT(other.secrets_seen(), Not(HasSubstr(registry.host() + "+")));
}

TEST_F(NoeFault, No08_APatternsPathMustLeadTheImages) {
  options.private_patterns = {registry.host() + "/secret"};
  EXPECT_THAT(platforms(registry.put_platforms("secret/app:1", {"linux/arm64"})), HasSubstr("--private-registries"));
  EXPECT_THAT(registry.requests, IsEmpty());
  EXPECT_EQ(platforms(registry.put_platforms("open/app:1", {"linux/arm64"})), "linux/arm64");
}

TEST_F(NoeFault, No09_EveryFormOfPullSecretIsReadAndLocalhostIsAHost) {
  registry.auth = FakeRegistry::Auth::basic;
  registry.login = "ann:pw";
  options.proxies = {{.pattern = "localhost", .host = registry.host()}};
  ASSERT_EQ(registry::parse_reference("localhost/app")->host, "localhost");
  registry.put_platforms("app:latest", {"linux/arm64"});
  const std::string old_style = formatted(R"({{"{}": {{"username": "ann", "password": "pw"}}}})", registry.host());
  cluster.content[kube::secrets.object({"ci", "old"})] =
      to_text(yaml(formatted("{{type: kubernetes.io/dockercfg, data: {{.dockercfg: {}}}}}", to_base64(old_style))));
  EXPECT_EQ(platforms("localhost/app", {.pull_secrets = {"old"}}), "linux/arm64");
}

TEST_F(NoeFault, No10_APreferenceCanYieldVariantsCountAndAFailedLookUpPinsNothing) {
  policy.preferred = "arm64";
  policy.soft_preference = true;
  const std::string both = registry.put_platforms("both:1", {"linux/amd64", "linux/arm64"});
  const Json soft = admitted(pod({both}));
  EXPECT_EQ(terms_of(soft.at("spec")), "arch In amd64,arm64");
  EXPECT_THAT(to_text(soft.at("spec")), HasSubstr(R"("weight":50)"));

  const Json demanding = admitted(pod({registry.put_platforms("v3:1", {"linux/amd64/v3", "linux/arm64/v8"})}));
  EXPECT_EQ(terms_of(demanding.at("spec")), "arch In arm64");

  const Json half_known = pod({both, registry.image("missing:1")});
  EXPECT_THAT(to_text(review(half_known).at("warnings")), HasSubstr("missing:1"));
  const Json restricted = admitted(half_known);
  EXPECT_EQ(terms_of(restricted.at("spec")), "arch In amd64,arm64");
  EXPECT_THAT(to_text(restricted), Not(HasSubstr("weight")));
}

TEST_F(NoeFault, No11_APodFirstSeenUnboundIsCheckedOnceBound) {
  const Json unbound = pod({"registry.invalid/app"},
                           "metadata: {namespace: ci, ownerReferences: [{kind: ReplicaSet, controller: true}]}");
  EXPECT_FALSE(admission::suspect_of(unbound, reach, policy));
  const Json bound = merged(unbound, yaml("spec: {nodeName: a}"));
  EXPECT_EQ(admission::suspect_of(bound, reach, policy).value().node, "a");
}

/// That --match-node-labels reaches the webhook is tested end to end.
TEST_F(NoeFault, No12_ARequestHasATimeLimitAndASizeLimit) {
  options.client.timeout = 2s;
  registry.content["/v2/huge/manifests/1"] = std::string(registry::Client::max_body_bytes + 1, ' ');
  EXPECT_THAT(platforms(registry.image("huge:1")), HasSubstr("larger than 4194304 bytes"));
  registry.stalled = true;
  EXPECT_THAT(platforms(registry.put_platforms("app:1", {"linux/arm64"})), HasSubstr("timed out"));
}

}  // namespace
}  // namespace berth::arch_test
