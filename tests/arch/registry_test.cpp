// The registry client, against registries on loopback.
#include <cstdlib>

#include "base/encoding.hpp"
#include "net/crypto.hpp"
#include "net/files.hpp"
#include "net/hosts.hpp"
#include "net/process.hpp"
#include "tests/arch/support.hpp"

namespace berth::arch_test {
namespace {

using Registry = Rig;
using Cache = Rig;
using Reply = std::optional<net::Response>;

auto always(int status, const net::Headers& headers = {}) {
  return [=](const net::ServerRequest&) { return Reply({.status = status, .headers = headers}); };
}

auto redirect_blobs(std::string origin) {
  return [origin = std::move(origin)](const net::ServerRequest& request) {
    return request.path.contains("/blobs/") ? Reply({.status = 307, .headers = {{"location", origin + request.path}}})
                                            : std::nullopt;
  };
}

TEST_F(Registry, WalksNestedIndexesAndLeavesOutWhatCannotRun) {
  const auto entry = [&](std::string_view config, std::string_view more) {
    return merged(registry.put_image("app", config), yaml(more));
  };
  const JsonObject inner = registry.put_index(
      "app",
      {entry("linux/arm", "platform: {os: linux, architecture: arm, variant: '7'}"), entry("linux/s390x", "{}")});
  const JsonArray entries{inner,
                          entry("linux/arm64", "platform: {os: linux, architecture: aarch64}"),
                          entry("unknown/unknown", "platform: {os: unknown, architecture: unknown}"),
                          entry("linux/amd64", "annotations: {vnd.docker.reference.type: attestation-manifest}"),
                          entry("linux/amd64", "mediaType: application/vnd.example.future"),
                          entry("unknown/unknown", "{}")};
  registry.put("app:1",
               {{"mediaType", "application/vnd.docker.distribution.manifest.list.v2+json"}, {"manifests", entries}});
  EXPECT_EQ(platforms(registry.image("app:1")), "linux/arm/v7, linux/arm64, linux/s390x");
}

TEST_F(Registry, APlatformThatAMirrorLacksIsDropped) {
  const std::string image = registry.put_platforms("app:1", {"linux/amd64", "linux/arm64"});
  const std::string digest(registry.put_image("app", "linux/arm64").at("digest").as_string());
  registry.content.erase("/v2/app/manifests/" + digest);
  EXPECT_EQ(platforms(image), "linux/amd64");
}

TEST_F(Registry, AMalformedManifestGetsAClearError) {
  const std::string digest = "sha256:" + std::string(64, '0');
  const StringMap cases{{"<html>", "the manifest is not valid JSON"},
                        {"[]", "neither a list of manifests nor a config"},
                        {R"({"schemaVersion": 1})", "schema 1"},
                        {R"({"manifests": [{"digest": "../../x"}]})", "no valid digest"},
                        {R"({"config": {"digest": 5}})", "no valid digest"},
                        {R"({"config": {"mediaType": "application/vnd.cncf.helm.config.v1+json"}})", "an artifact"},
                        {R"({"config": {"digest": ")" + digest + "\"}}", "sent something else than " + digest}};
  registry.content["/v2/app/blobs/" + digest] = R"({"architecture": "amd64"})";
  for (int tag = 0; const auto& [body, want] : cases) {
    registry.content[formatted("/v2/app/manifests/{}", ++tag)] = body;
    EXPECT_THAT(platforms(registry.image(formatted("app:{}", tag))), HasSubstr(want));
  }
  registry.put_image("app:blank", "linux/");
  EXPECT_EQ(platforms(registry.image("app:blank")), "error: the image's config names no architecture");
}

TEST_F(Registry, DepthBreadthAndRedirectsAreLimited) {
  JsonObject top = registry.put_image("app", "linux/arm64");
  registry.put_index("app:wide", JsonArray(65, top));
  for (int depth = 1; depth <= 5; ++depth) top = registry.put_index(formatted("app:{}", depth), JsonArray({top}));
  EXPECT_EQ(platforms(registry.image("app:4")), "linux/arm64");
  EXPECT_THAT(platforms(registry.image("app:5")), HasSubstr("nested more than 4 deep"));
  EXPECT_THAT(platforms(registry.image("app:wide")), HasSubstr("more than 64 entries"));
  registry.fault = always(302, {{"location", "/again"}});
  EXPECT_THAT(platforms(registry.image("app:1")), HasSubstr("redirects more than 5 times"));
  EXPECT_EQ(registry.count("GET /again"), 5);
}

TEST_F(Registry, ARedirectCarriesNoCredentialsToAnotherHostEvenIfItAsks) {
  FakeRegistry storage;
  options.client.insecure_hosts.push_back(storage.host());
  const auto subject = with_secret("ci", registry.host(), "{username: ann, password: pw}");
  registry.auth = FakeRegistry::Auth::basic;
  registry.login = "ann:pw";
  registry.fault = redirect_blobs("http://" + storage.host());
  registry.put_image("app:1", "linux/arm64");
  registry.put_image("app:2", "linux/amd64");
  storage.content = registry.content;
  EXPECT_EQ(platforms(registry.image("app:1"), subject), "linux/arm64");
  storage.auth = FakeRegistry::Auth::bearer;
  storage.login = "ann:pw";
  EXPECT_THAT(platforms(registry.image("app:2"), subject), HasSubstr("401"));
  EXPECT_EQ(storage.count("GET /v2/app/blobs"), 2);
  EXPECT_EQ(storage.secrets_seen(), "");

  storage.login = "";
  registry.put_image("app:3", "linux/s390x");
  storage.content = registry.content;
  EXPECT_EQ(platforms(registry.image("app:3"), subject), "linux/s390x") << "with a token that anybody gets";
  EXPECT_THAT(storage.secrets_seen(), testing::Not(HasSubstr("Basic")));
}

TEST_F(Registry, NeitherARedirectNorARealmLeadsToPlainHttpElsewhere) {
  FakeRegistry unlisted;
  registry.put_image("app:1", "linux/arm64");
  registry.fault = redirect_blobs("http://" + unlisted.host());
  EXPECT_THAT(platforms(registry.image("app:1")), HasSubstr("not in --insecure-registries"));
  registry.auth = FakeRegistry::Auth::bearer;
  registry.realm = formatted("http://{}/token", unlisted.host());
  EXPECT_THAT(platforms(registry.image("app:2")), HasSubstr("not in --insecure-registries"));
  EXPECT_THAT(unlisted.requests, IsEmpty());
}

TEST_F(Registry, TrustsACustomCaAndNoOtherStranger) {
  const auto issue = [] {
    return net::issue_certificate({"127.0.0.1"}, net::wall_time() - 1h, net::wall_time() + 1h).value();
  };
  const net::KeyPair pair = issue();
  FakeRegistry trusted(pair);
  FakeRegistry stranger(issue());
  options.client.ca = pair.certificate;
  EXPECT_EQ(platforms(trusted.put_platforms("app:1", {"linux/arm64"})), "linux/arm64");
  EXPECT_THAT(platforms(stranger.put_platforms("app:1", {"linux/arm64"})), HasSubstr("--registry-ca"));
}

TEST_F(Registry, AProxyStandsInWithItsOwnCredentials) {
  options.proxies = {registry::parse_proxy(formatted("*.invalid={}/cache", registry.host())).value()};
  registry.auth = FakeRegistry::Auth::basic;
  registry.login = "ann:pw";
  registry.put_platforms("cache/app:1", {"linux/arm64"});
  EXPECT_THAT(platforms("r.invalid/app:1", with_secret("ci", "r.invalid", "{username: ann, password: pw}")),
              HasSubstr("error"));
  EXPECT_EQ(registry.secrets_seen(), "");
  EXPECT_EQ(platforms("r.invalid/app:1", with_secret("ci", registry.host(), "{username: ann, password: pw}")),
            "linux/arm64");
}

TEST_F(Registry, ANameIsResolvedForTheCheckOfItsAddresses) {
  EXPECT_THAT(net::run_until_done(net::addresses_of("localhost", 1min)), testing::Contains("127.0.0.1"));
}

class Credentials : public Rig {
 protected:
  Credentials() : image(registry.put_platforms("team/app:1", {"linux/arm64"})) {
    registry.auth = FakeRegistry::Auth::bearer;
    registry.login = "ann:pw";
  }

  std::string image;
  std::string auth = to_base64("ann:pw");
};

TEST_F(Credentials, AreTriedUntilOneWorks) {
  arch::ArchSubject subject = with_secret("ci", registry.host(), "{username: ann, password: expired}");
  const std::string error = platforms(image, subject);
  EXPECT_THAT(error, HasSubstr("answered 401; tried the Secret pull-0, anonymous access"));
  EXPECT_THAT(error, Not(HasSubstr("expired")));
  subject.pull_secrets.emplace_back("missing");
  subject.pull_secrets.append_range(with_secret("ci", registry.host(), "{auth: " + auth + "}").pull_secrets);
  EXPECT_EQ(platforms(image, subject), "linux/arm64");
  EXPECT_THAT(metrics.render(), HasSubstr(R"(noe_hook_image_pull_secret_failed_total{namespace="ci"} 1)"));
}

TEST_F(Credentials, ComeFromTheServiceAccount) {
  const std::string name = with_secret("ci", registry.host(), "{auth: " + auth + "}").pull_secrets[0];
  cluster.content[kube::service_accounts.object({"ci", "builder"})] =
      to_text(yaml("imagePullSecrets: [{name: " + name + "}]"));
  EXPECT_EQ(platforms(image, {.service_account = "builder"}), "linux/arm64");
}

TEST_F(Credentials, OfOneNamespaceServeNoOtherNotEvenThroughTheCache) {
  const arch::ArchSubject subject = with_secret("ci", registry.host(), "{auth: " + auth + "}");
  EXPECT_EQ(platforms(image, subject, "ci"), "linux/arm64");
  registry.requests.clear();
  EXPECT_THAT(platforms(image, subject, "other"), HasSubstr("401"));
  EXPECT_THAT(platforms(image, {.pull_secrets = {"../../ci/secrets/pull-0"}}, "other"), HasSubstr("401"));
  EXPECT_EQ(registry.secrets_seen(), "");
}

TEST_F(Credentials, OfOneRegistryGoToNoOther) {
  FakeRegistry other;
  other.auth = FakeRegistry::Auth::basic;
  options.client.insecure_hosts.push_back(other.host());
  folder.write("config.json", formatted(R"({{"auths": {{"{}": {{"auth": "{}"}}}}}})", registry.host(), auth));
  EXPECT_THAT(platforms(other.image("team/app:1"), with_secret("ci", registry.host(), "{auth: " + auth + "}")),
              HasSubstr("asks for a user name and password"));
  EXPECT_EQ(other.secrets_seen(), "");
  EXPECT_EQ(platforms(image), "linux/arm64");
}

TEST_F(Credentials, AnIdentityTokenIsExchanged) {
  EXPECT_EQ(platforms(image, with_secret("ci", registry.host(), "{identitytoken: 'ann:pw'}")), "linux/arm64");
  EXPECT_EQ(registry.count("POST /token"), 1);
}

TEST_F(Credentials, ComeFromADockerHelper) {
  folder.write("docker-credential-test", formatted("#!/bin/sh\n[ \"$1 $(cat)\" = 'get {}' ] && echo '{}'",
                                                   registry.host(), R"({"Username": "ann", "Secret": "pw"})"));
  folder.write("config.json",
               formatted(R"({{"credsStore": "absent", "credHelpers": {{"{}": "test"}}}})", registry.host()));
  const char* path = std::getenv("PATH");
  ::setenv("PATH", formatted("{}:{}", folder.path(), path != nullptr ? path : "/bin").c_str(), 1);
  EXPECT_EQ(platforms(image), "linux/arm64");
}

TEST(DockerConfig, TheStoreIsAskedOnlyAboutHostsThatWereLoggedInTo) {
  const auto config = registry::parse_docker_config(
      R"({"credsStore": "gcr", "auths": {"a.invalid": {}, "b.invalid": {}}, "credHelpers": {"b.invalid": "own"}})", "");
  EXPECT_EQ(config.value().helpers, (StringMap{{"a.invalid", "gcr"}, {"b.invalid", "own"}}));
}

TEST_F(Credentials, APluginThatFailsMakesARefusalAnOutage) {
  folder.write("config.json", formatted(R"({{"credHelpers": {{"{}": "absent"}}}})", registry.host()));
  EXPECT_THAT(platforms(image), HasSubstr("a credential plugin failed"));
}

TEST_F(Credentials, ComeFromAKubeletProviderThatIsAskedOnlyAboutItsImages) {
  folder.write("provider", R"(#!/bin/sh
cat >>"$1"
echo '{"kind": "CredentialProviderResponse", "cacheKeyType": "Image",
       "auth": {"'"$HOST"'": {"username": "ann", "password": "pw"}}}')");
  options.paths.provider_bin_dir = folder.path();
  options.paths.provider_config = folder.write("providers.yaml", formatted(R"(
kind: CredentialProviderConfig
providers:
  - name: provider
    apiVersion: credentialprovider.kubelet.k8s.io/v1
    matchImages: ["{0}/team"]
    defaultCacheDuration: 1h
    args: [{1}/asked]
    env: [{{name: HOST, value: "{0}"}}])",
                                                                           registry.host(), folder.path()));
  EXPECT_EQ(platforms(image), "linux/arm64");
  EXPECT_EQ(platforms(registry.put_platforms("team/app:2", {"linux/amd64"})), "linux/amd64");
  EXPECT_THAT(platforms(registry.put_platforms("other/app:1", {"linux/amd64"})), HasSubstr("401"));
  EXPECT_EQ(
      net::read_file(folder.path() + "/asked"),
      formatted(
          R"({{"apiVersion":"credentialprovider.kubelet.k8s.io/v1","kind":"CredentialProviderRequest","image":"{}"}})",
          registry.image("team/app")));
}

TEST_F(Credentials, AProviderThatIsNotThereIsRefusedAtTheStart) {
  options.paths.provider_bin_dir = folder.path();
  options.paths.provider_config = folder.write("providers.yaml", R"(
kind: CredentialProviderConfig
providers:
  - {name: typo, apiVersion: credentialprovider.kubelet.k8s.io/v1, matchImages: [r.invalid], defaultCacheDuration: 1h})");
  EXPECT_THAT(registry::read_credential_files(options.paths).error_or(""), HasSubstr("/typo is not a program"));
}

TEST_F(Credentials, APluginThatHangsOrFloodsIsEnded) {
  const auto run = [&](std::string_view script, Duration timeout) {
    return net::run_until_done(net::run_command({.words = {folder.write("plugin", script)},
                                                 .timeout = timeout,
                                                 .errors = net::Errors::dropped,
                                                 .most_output = 1 << 20}));
  };
  EXPECT_THAT(run("#!/bin/sh\nsleep 600", 50ms).error_or(""), HasSubstr("did not end within 50ms"));
  EXPECT_THAT(run("#!/bin/sh\nhead -c 2000000 /dev/zero", 1min).error_or(""), HasSubstr("printed more than"));
}

TEST_F(Credentials, ComeFromContainerdsConfig) {
  folder.write("config.toml", formatted(R"([plugins."io.containerd.grpc.v1.cri".registry.configs."{}".auth]
username = "ann"
password = "pw")",
                                        registry.host()));
  EXPECT_EQ(platforms(image), "linux/arm64");
}

TEST_F(Credentials, AMirrorsHeaderInContainerdsHostsIsForTheMirrorAlone) {
  const auto keyring = registry::parse_containerd_config(R"(server = "https://upstream.invalid"
[host."https://mirror.invalid/v2".header]
Authorization = ["Basic abc"])",
                                                         "upstream.invalid")
                           .value();
  EXPECT_THAT(keyring.find({.host = "upstream.invalid", .repository = "app"}), IsEmpty());
  EXPECT_EQ(keyring.find({.host = "mirror.invalid", .repository = "app"}).at(0).authorization, "Basic abc");
  folder.write(formatted("certs.d/{}/hosts.toml", registry.host()),
               formatted("[header]\nauthorization = 'Basic {}'", auth));
  EXPECT_EQ(platforms(image), "linux/arm64");
}

TEST_F(Credentials, ABadFileIsNamedAndNotQuoted) {
  const std::string toml = folder.write("config.toml", "a = 1\npassword = \"hunter2");
  EXPECT_EQ(registry::read_credential_files(options.paths).error_or(""), toml + ": not valid TOML at line 2");
  const std::string json = folder.write("config.json", R"({"auths": {"r.invalid": {"auth": "hunter2"}}})");
  EXPECT_EQ(registry::read_credential_files(options.paths).error_or(""),
            json + ": for r.invalid, auth is not USER:PASSWORD in base64");
}

net::Task<> ask(admission::Resolver* resolver, arch::ArchSubject subject, int* known) {
  const auto answers = co_await resolver->look_up("ci", std::move(subject), net::now() + 1min);
  if (answers.at(0).platforms) ++*known;
}

TEST_F(Cache, AThousandAskersAtOnceCostOneLookUp) {
  registry.auth = FakeRegistry::Auth::bearer;
  arch::ArchSubject subject = with_secret("ci", registry.host(), "{username: ann, password: pw}");
  subject.images = {registry.put_platforms("app:1", {"linux/arm64"})};
  int known = 0;
  net::Scope askers;
  for (int pod = 0; pod < 1000; ++pod) askers.spawn(ask(&resolver(), subject, &known));
  ASSERT_TRUE(eventually([&] { return askers.empty(); }));
  EXPECT_EQ(known, 1000);
  EXPECT_EQ(registry.count("GET /v2/app/manifests/1"), 2) << "one is challenged, and one answered";
  EXPECT_EQ(registry.count("GET /token"), 1);
  EXPECT_EQ(cluster.requests.size(), 1U);
}

TEST_F(Cache, ForgetsTheLeastRecentlyUsed) {
  options.cache_size = 2;
  for (const char* name : {"a:1", "b:1", "a:1", "c:1", "a:1", "b:1"})
    EXPECT_EQ(platforms(registry.put_platforms(name, {"linux/arm64"})), "linux/arm64");
  EXPECT_EQ(registry.count("GET /v2/a/"), 1);
  EXPECT_EQ(registry.count("GET /v2/b/"), 2);
}

TEST_F(Cache, ChecksAnOldAnswerWithAHeadAndFollowsAMovedTag) {
  options.cache_lifetime = 0s;
  const std::string image = registry.put_platforms("app:1", {"linux/arm64"});
  EXPECT_EQ(platforms(image), "linux/arm64");
  EXPECT_TRUE(eventually([&] { return !answer(image).stale; }));
  EXPECT_GE(registry.count("HEAD /v2/app/manifests/1"), 1);
  EXPECT_EQ(registry.count("GET"), 1);
  registry.put_platforms("app:1", {"linux/amd64"});
  EXPECT_TRUE(eventually([&] { return platforms(image) == "linux/amd64"; }));
}

TEST_F(Cache, GivesTheLastGoodAnswerInAnOutageButNotAfterARefusal) {
  options.cache_lifetime = 0s;
  const std::string image = registry.put_platforms("app:1", {"linux/arm64"});
  EXPECT_FALSE(answer(image).stale);
  registry.fault = always(503);
  EXPECT_EQ(platforms(image), "linux/arm64");
  EXPECT_TRUE(answer(image).stale);
  registry.stalled = true;
  EXPECT_EQ(platforms(image), "linux/arm64");
  registry.stalled = false;
  registry.fault = always(403);
  EXPECT_TRUE(eventually([&] { return platforms(image).contains("answered 403"); }));
}

TEST_F(Cache, LeavesARegistryAloneForAsLongAsA429Asks) {
  registry.fault =
      always(429, {{"retry-after", "600"}, {"ratelimit-remaining", "0;w=21600"}, {"ratelimit-limit", "100;w=21600"}});
  EXPECT_THAT(platforms(registry.image("a:1")), HasSubstr("answered 429"));
  EXPECT_THAT(platforms(registry.image("b:1")), HasSubstr("limits the rate of requests; asking again in"));
  EXPECT_EQ(registry.requests.size(), 1U);
  EXPECT_THAT(metrics.render(), HasSubstr(formatted(R"(noe_registry_rate_limit_window_seconds{{registry="{}"}} 21600)",
                                                    registry.host())));
}

TEST_F(Cache, ASlowRegistryHoldsUpNoOther) {
  FakeRegistry slow;
  slow.stalled = true;
  options.client.insecure_hosts.push_back(slow.host());
  int known = 0;
  net::Scope askers;
  for (int tag = 0; tag < 100; ++tag)
    askers.spawn(ask(&resolver(), {.images = {slow.image(formatted("app:{}", tag))}}, &known));
  EXPECT_EQ(platforms(registry.put_platforms("app:1", {"linux/arm64"})), "linux/arm64");
  EXPECT_TRUE(eventually([&] { return slow.count("GET") == registry::Catalog::look_ups_per_host; }));
  EXPECT_EQ(askers.size(), 100U);
}

}  // namespace
}  // namespace berth::arch_test
