#include <gmock/gmock.h>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "kube/client.hpp"
#include "net/files.hpp"
#include "tests/clients/support.hpp"

namespace berth::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr std::string_view secure_server = "server: 'https://127.0.0.1:1'";

std::string kubeconfig(std::string_view user, std::string_view cluster = secure_server) {
  return formatted(
      "current-context: c\ncontexts: [{{name: c, context: {{cluster: k, user: u}}}}]\n"
      "clusters: [{{name: k, cluster: {{{}}}}}]\nusers: [{{name: u, user: {{{}}}}}]\n",
      cluster, user);
}

std::string plugin(std::string_view fields) {
  return formatted("exec: {{apiVersion: client.authentication.k8s.io/v1, {}}}", fields);
}

Result<kube::Config> load(Folder& folder, std::string_view text) {
  return kube::load_config({.kubeconfig = folder.write("config", text)});
}

/// The credentials are read for TLS and then sent without it, so that a plain server can see them.
kube::Config as_user(Folder& folder, std::string_view user, const std::string& server) {
  kube::Config config = load(folder, kubeconfig(user)).value();
  config.server = server;
  return config;
}

kube::Answer get(kube::Client& client) {
  return net::run_until_done(client.get("/api"));
}

std::string error_of(const kube::Answer& answer) {
  return answer ? "succeeded" : answer.error().message;
}

TEST(Kubeconfig, MergesFilesAndTheFirstWins) {
  Folder folder;
  const std::string first = folder.write("a/config", "users: [{name: u, user: {tokenFile: token}}]");
  const std::string second = folder.write("b/config", kubeconfig("token: loses",
                                                                 "server: 'localhost:1/prefix/?q', "
                                                                 "certificate-authority: ca.pem"));
  const std::string third =
      folder.write("c/config", "current-context: d\ncontexts: [{name: d, context: {cluster: k}}]");
  folder.write("b/ca.pem", "roots");
  const Variable files("KUBECONFIG",
                       join({first, "", folder.path("absent"), folder.write("empty", ""), second, third}, ":"));

  const kube::Config config = kube::load_config({}).value();
  EXPECT_EQ(config.server, "https://localhost:1/prefix");
  EXPECT_EQ(config.transport.ca, "roots");
  EXPECT_EQ(config.token, "");
  EXPECT_EQ(config.token_file, folder.path("a/token"));
  EXPECT_EQ(kube::load_config({.context = "d"}).value().token_file, "");
  EXPECT_EQ(kube::load_config({.kubeconfig = second}).value().token, "loses");
}

TEST(Kubeconfig, SaysWhereItLooked) {
  Folder folder;
  const Variable home("HOME", folder.path("home"));
  const Variable outside_a_pod("KUBERNETES_SERVICE_HOST", "");
  const Variable unset("KUBECONFIG", "");
  EXPECT_THAT(kube::load_config({}).error_or(""), HasSubstr("found no cluster"));
  EXPECT_THAT(kube::load_config({.context = "c"}).error_or(""), HasSubstr("no kubeconfig to take the context \"c\""));
  folder.write("home/.kube/config", kubeconfig("token: home"));
  EXPECT_EQ(kube::load_config({}).value().token, "home");
  const Variable mistyped("KUBECONFIG", folder.path("typo"));
  EXPECT_THAT(kube::load_config({}).error_or(""), HasSubstr("typo) exists"));
}

TEST(Kubeconfig, NamesEachMistakeButNoSecret) {
  const std::pair<std::string, std::string> rows[] = {
      {"secret", "is not a kubeconfig"},
      {"token: \"secret\"\n  b: [", "line 2"},
      {"", "sets no current-context"},
      {"current-context: c", "no context named \"c\""},
      {"current-context: c\ncontexts: [{name: c}, {name: c}]", "more than one context named \"c\""},
      {"users: [{name: u, user: 'token:\u00A0secret'}]\n" + kubeconfig("").substr(0, kubeconfig("").find("users")),
       "must be keys and values"},
      {kubeconfig("", ""), "server is missing"},
      {kubeconfig("", "server: 'ftp://127.0.0.1'"), "not an http or https URL"},
      {kubeconfig("", "server: 'https://me:secret@127.0.0.1'"), "may not hold a user name"},
      {kubeconfig("", "server: localhost, certificate-authority: absent"), "cannot read"},
      {kubeconfig("", "server: localhost, certificate-authority-data: YQ==, insecure-skip-tls-verify: true"),
       "keep one"},
      {kubeconfig("", "server: localhost, insecure-skip-tls-verify: 'true'"), "must be true or false"},
      {kubeconfig("token: 0123"), "token must be a string"},
      {kubeconfig("token: secret, username: me"), "keep one"},
      {kubeconfig("client-key-data: 'secret!!'"), "client-key-data is not base64"},
      {kubeconfig("client-certificate: c.pem"), "needs client-key"},
      {kubeconfig("auth-provider: {name: gcp}"), "use an exec plugin"},
      {kubeconfig("as-groups: [a]"), "need a user"},
      {kubeconfig("as: me, as-groups: a"), "as-groups must be a list"},
      {kubeconfig("exec: {command: x}"), "exec.apiVersion must be"},
      {kubeconfig(plugin("args: []")), "exec.command is missing"},
      {kubeconfig(plugin("command: x, args: [1.10]")), "each of exec.args must be a string"},
      {kubeconfig(plugin("command: x, env: {A: secret}")), "exec.env must be a list"},
      {kubeconfig(plugin("command: x, interactiveMode: Always")), "cannot prompt"},
  };
  Folder folder;
  for (const auto& [text, expected] : rows) {
    EXPECT_THAT(load(folder, text).error_or("accepted"), AllOf(HasSubstr(expected), Not(HasSubstr("secret")))) << text;
  }
}

TEST(Kubeconfig, ChoosesOneCredential) {
  const std::pair<std::string, std::string> rows[] = {
      {"token: \"t\\n\"", "Bearer t"},
      {"token: old, tokenFile: token", "Bearer filed"},
      {"username: me, password: pw", "Basic " + to_base64("me:pw")},
      {"username: '', as: ''", ""},
      {"token: t, " + plugin("command: 'false'"), "Bearer t"},
  };
  Folder folder;
  folder.write("token", "filed\r\n");
  for (const auto& [user, header] : rows) {
    const Server server(in_order({reply(200, "{}")}));
    kube::Client client(as_user(folder, user, server.url()));
    EXPECT_EQ(error_of(get(client)), "succeeded");
    EXPECT_THAT(server.headers("authorization"), ElementsAre(header)) << user;
  }
  EXPECT_FALSE(load(folder, kubeconfig("client-certificate: c, client-key: k, " + plugin("command: x"))).value().exec);
}

TEST(Kubeconfig, ImpersonatesEveryGroupAndSendsNoTokenInTheClear) {
  std::string seen;
  const RawServer server([&](const std::string& request) {
    seen = request;
    return RawServer::Bytes{"HTTP/1.1 200 OK\r\n\r\n{}"};
  });
  Folder folder;
  kube::Client client(load(folder, kubeconfig("token: secret, as: me, as-groups: [a, b], as-user-extra: {x/y: [c, d]}",
                                              formatted("server: '{}'", server.url())))
                          .value());
  ASSERT_TRUE(get(client));
  EXPECT_THAT(
      seen, AllOf(HasSubstr("impersonate-user: me\r\n"), HasSubstr("user-agent: berth/"),
                  HasSubstr("impersonate-group: a\r\nimpersonate-group: b\r\n"),
                  HasSubstr("impersonate-extra-x%2Fy: c\r\nimpersonate-extra-x%2Fy: d\r\n"), Not(HasSubstr("secret"))));
}

TEST(TokenFile, IsReadAgainAfterARefusal) {
  Folder folder;
  const Server server(in_order({reply(200, "{}"), reply(401), reply(200, "{}")}));
  kube::Client client(as_user(folder, "tokenFile: token", server.url()));
  folder.write("token", "first");
  ASSERT_TRUE(get(client));
  folder.write("token", "second");
  ASSERT_TRUE(get(client));
  EXPECT_THAT(server.headers("authorization"), ElementsAre("Bearer first", "Bearer first", "Bearer second"));
}

TEST(TokenFile, KeepsItsLastContentWhileItIsEmpty) {
  Folder folder;
  const Server server(in_order({reply(200, "{}"), reply(401), reply(200, "{}")}));
  kube::Client client(as_user(folder, "tokenFile: token", server.url()));
  folder.write("token", "first");
  ASSERT_TRUE(get(client));
  folder.write("token", "");
  ASSERT_TRUE(get(client));
  EXPECT_THAT(server.headers("authorization"), testing::Each("Bearer first"));

  kube::Client newcomer(as_user(folder, "tokenFile: token", server.url()));
  EXPECT_THAT(error_of(get(newcomer)), HasSubstr("token is empty"));
}

TEST(CertificateFiles, AreReadAgainWithTheToken) {
  Folder folder;
  const auto rotate = [&](const std::string& age) {
    for (const char* name : {"ca", "crt", "key"}) folder.write(name, age + name);
  };
  rotate("old ");
  kube::Credentials credentials(load(folder, kubeconfig("client-certificate: crt, client-key: key",
                                                        "server: localhost, certificate-authority: ca"))
                                    .value());
  const auto before = net::run_until_done(credentials.get()).value();
  rotate("new ");
  credentials.distrust(before);
  EXPECT_EQ(before->transport->client_key, "old key");
  EXPECT_EQ(*net::run_until_done(credentials.get()).value()->transport,
            (net::Transport{.ca = "new ca", .client_certificate = "new crt", .client_key = "new key"}));
}

/// A plugin that notes each run in the file `runs`, and knows its number as $run.
std::string counting_plugin(Folder& folder, std::string_view script, std::string_view fields = "") {
  folder.write("plugin", formatted("#!/bin/sh\necho \"$KUBERNETES_EXEC_INFO\" >>{0}\nrun=$(wc -l <{0})\n{1}\n",
                                   folder.path("runs"), script));
  return plugin(formatted("command: ./plugin, {}", fields));
}

TEST(ExecPlugin, RunsOnceUntilItsTokenIsRefused) {
  Folder folder;
  const Server server(in_order({reply(200, "{}"), reply(401), reply(200, "{}")}));
  const std::string user = counting_plugin(folder, R"(printf '{"status": {"token": "%s"}}' "$1-$REGION-$run")",
                                           "args: [a b], env: [{name: REGION, value: eu}], provideClusterInfo: true");
  kube::Client client(as_user(folder, user, server.url()));
  ASSERT_TRUE(get(client));
  ASSERT_TRUE(get(client));
  EXPECT_THAT(server.headers("authorization"), ElementsAre("Bearer a b-eu-1", "Bearer a b-eu-1", "Bearer a b-eu-2"));
  EXPECT_THAT(net::read_file(folder.path("runs")).value(),
              AllOf(HasSubstr(R"("kind":"ExecCredential")"), HasSubstr(R"("interactive":false)"),
                    HasSubstr(R"("server":"https://127.0.0.1:1")")));
}

TEST(ExecPlugin, RunsAgainWhenItsTokenExpires) {
  Folder folder;
  const Server server(in_order({reply(200, "{}")}));
  const std::string user = counting_plugin(
      folder, R"(printf '{"status": {"token": "t%s", "expirationTimestamp": "2020-01-01T00:00:00Z"}}' $run)");
  kube::Client client(as_user(folder, user, server.url()));
  EXPECT_TRUE(eventually([&] { return get(client) && server.headers("authorization").back() == "Bearer t2"; }));
}

TEST(ExecPlugin, FailsWithoutQuotingItsOutputOrRunningForEachRequest) {
  const std::pair<std::string, std::string> rows[] = {
      {"echo secret; exit 3", "exited with code 3"},
      {"echo secret", "printed no ExecCredential"},
      {R"(echo '{"status": {"clientCertificateData": "secret"}}')", "only one of a certificate and its key"},
  };
  const Server server(in_order({reply(200, "{}")}));
  for (const auto& [script, expected] : rows) {
    Folder folder;
    kube::Client client(as_user(folder, counting_plugin(folder, script), server.url()));
    for (int request = 0; request < 5; ++request) {
      EXPECT_THAT(error_of(get(client)), AllOf(HasSubstr(expected), Not(HasSubstr("secret"))));
    }
    EXPECT_LT(std::ranges::count(net::read_file(folder.path("runs")).value(), '\n'), 5);
  }
  Folder folder;
  kube::Client client(as_user(folder, plugin("command: berth-absent, installHint: Install it."), server.url()));
  EXPECT_THAT(error_of(get(client)), HasSubstr("berth-absent is not on PATH Install it."));
  EXPECT_TRUE(server.requests().empty());
}

TEST(KubeClient, RetriesOnlyWhenToldAndReportsTheRest) {
  const net::Response busy = reply(429, "slow down", {{"retry-after", "0"}});
  const struct {
    std::vector<net::Response> replies;
    std::size_t requests;
    std::string error;
  } rows[] = {
      {{busy, reply(503, "", {{"retry-after", "0"}}), reply(401), reply(200, "{}")}, 4, "succeeded"},
      {{busy}, 6, "slow down"},
      {{reply(500)}, 1, "HTTP 500"},
      {{reply(302, "", {{"location", "/elsewhere"}})}, 1, "HTTP 302"},
      {{reply(401, "Bearer secret is\nunknown")}, 2, "Bearer [hidden] is unknown"},
      {{reply(403, R"({"message": "not for secret"})")}, 1, "not for [hidden]"},
      {{reply(500, R"({"data": {"jitToken": "abc)")}, 1, "HTTP 500"},
      {{reply(200, "<html>secret")}, 1, "the API server's reply is not valid JSON: syntax error"},
      {{reply(200, "null")}, 1, "the API server's reply is not an object"},
  };
  for (const auto& row : rows) {
    const Server server(in_order(row.replies));
    kube::Client client({.server = server.url(), .token = "secret"});
    EXPECT_EQ(error_of(get(client)), row.error);
    EXPECT_EQ(server.requests().size(), row.requests) << row.error;
  }
}

TEST(KubeClient, WaitsAsLongAsRetryAfterSays) {
  const Server server(in_order({reply(429, "", {{"retry-after", "1"}}), reply(200, "{}")}));
  kube::Client client({.server = server.url()});
  const Time started = net::now();
  EXPECT_TRUE(get(client));
  EXPECT_GE(net::now() - started, 1s);
}

TEST(KubeClient, DeletesOnlyTheObjectThatIsMeant) {
  const Server server(in_order({reply(200, "{}")}));
  kube::Client client({.server = server.url()});
  for (const char* name : {"", ".", ".."}) {
    EXPECT_FALSE(net::run_until_done(client.remove(kube::pods.object({"ci", name}), {}))) << name;
  }
  ASSERT_TRUE(net::run_until_done(client.remove(kube::pods.object({"ci", "a/b?c"}), {.uid = "u"})));
  ASSERT_EQ(server.requests().size(), 1);
  EXPECT_EQ(server.requests()[0].path, "/api/v1/namespaces/ci/pods/a%2Fb%3Fc");
  EXPECT_THAT(server.requests()[0].body, HasSubstr(R"("preconditions":{"uid":"u"})"));
}

TEST(KubeClient, AppliesToAPathWithAQuery) {
  const Server server(in_order({reply(200, "{}")}));
  kube::Client client({.server = server.url()});
  ASSERT_TRUE(net::run_until_done(client.apply("/api/v1/nodes/a?dryRun=All", JsonObject())));
  EXPECT_EQ(server.requests().at(0).query,
            (StringMap{{"dryRun", "All"}, {"fieldManager", "berth"}, {"force", "true"}}));
}

}  // namespace
}  // namespace berth::test
