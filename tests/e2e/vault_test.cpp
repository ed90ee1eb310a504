// Credentials from the real HashiCorp Vault, and from a stand-in for Azure.
#include "net/loop.hpp"
#include "sandbox/web/keys.hpp"
#include "tests/e2e/arch_world.hpp"

namespace berth::e2e {
namespace {

using testing::Not;

class InVault : public World {
 protected:
  void start_cluster() {
    start_sandbox();
    add_node("a", 2);
    ASSERT_TRUE(net::write_file(file("identity"),
                                kubectl({"create", "token", "berth", "-n", "berth-system", "--audience=vault"}).text));
  }

  /// A second pool, with a Secret, has the node's other CPU.
  void start_berth_for(const std::string& vaults) {
    ::setenv("AZURE_FEDERATED_TOKEN_FILE", file("identity").c_str(), 1);
    start_berth({"--vaults=" + vaults, "--vault-token-file", file("identity")});
    apply_pool("other", 1, "{}");
    EVENTUALLY(offer("other") == 1);
  }

  void apply_with(std::string_view name, const std::string& vault) {
    Json pool = pool_object(name, formatted("github: {{vault: {}}}", vault));
    pool.at_pointer("/spec/github").as_object().erase("secretName");
    apply(to_text(pool));
  }

  void expect_a_job_to_run() {
    queue_jobs("linux", 1, "100ms");
    expect_all_succeed(++jobs_);
  }

 private:
  int jobs_ = 0;
};

class HashiCorp : public InVault {
 protected:
  void SetUp() override {
    ASSERT_NO_FATAL_FAILURE(start_cluster());
    // Vault cannot say which port it got.
    url = formatted("http://127.0.0.1:{}", net::HttpServer::listen({}, nullptr).value()->port());
    server_.emplace(
        Words{"sh", "-c",
              R"(exec vault server -dev -dev-no-store-token -dev-root-token-id=root "-dev-listen-address=$0" >"$1")",
              url.substr(7), file("vault.out")},
        file("vault.log"));
    EVENTUALLY(try_vault({"kv", "put", "secret/ci/github", "github_token=" + setting("githubToken")}).exit_code == 0);
    ASSERT_TRUE(net::write_file(file("policy.hcl"), R"(path "secret/data/ci/*" { capabilities = ["read"] })"));
    vault({"policy", "write", "ci", file("policy.hcl")});
  }

  net::CommandOutput try_vault(Words words) {
    words.insert(words.begin(), {"env", "VAULT_ADDR=" + url, "VAULT_TOKEN=root", "vault"});
    return run(std::move(words));
  }

  std::string vault(Words words) {
    const auto output = try_vault(std::move(words));
    EXPECT_EQ(output.exit_code, 0) << output.text;
    return std::string(trim(output.text));
  }

  void unseal() {
    const std::string said = net::read_file(file("vault.out")).value();
    constexpr std::string_view lead = "Unseal Key: ";
    vault({"operator", "unseal", split(said.substr(said.find(lead) + lead.size()), '\n').front()});
  }

  void consent_to(std::string_view namespaces) {
    vault({"kv", "metadata", "put", formatted("-custom-metadata=berth-for-namespaces={}", namespaces),
           "-custom-metadata=berth-for-url=" + setting("githubUrl"), "secret/ci/github"});
  }

  std::string url;

 private:
  std::optional<Background> server_;
};

TEST_F(HashiCorp, AnAppRoleFollowsARotationAtOnceAndLeavesNoTokenBehind) {
  vault({"auth", "enable", "approle"});
  vault({"write", "auth/approle/role/ci", "token_policies=ci"});
  put_secret("login", {{"role_id", vault({"read", "-field=role_id", "auth/approle/role/ci/role-id"})},
                       {"secret_id", vault({"write", "-f", "-field=secret_id", "auth/approle/role/ci/secret-id"})}});
  start_berth_for("http://127.0.0.1:1");
  apply_with("linux",
             formatted("{{url: '{}', secretName: login, refreshInterval: 1h, hashicorp: {{path: ci/github}}}}", url));
  expect_a_job_to_run();
  EVENTUALLY(condition("linux", "VaultRead").starts_with("True"));
  EXPECT_THAT(run({"berth", "doctor", "linux", "--checks=credentials", "--kubeconfig", file("kubeconfig")}).text,
              HasSubstr(formatted("secret/ci/github at {} holds a token", url)));

  const Json rotated = control("/tokens/rotate");
  const std::string token = at(rotated, "token").string();
  vault({"kv", "put", "secret/ci/github", "github_token=" + token});
  control("/tokens/expire", "kind: admin");
  expect_a_job_to_run();
  EXPECT_THAT(berth_log() + events(), Not(HasSubstr(token)));
  EVENTUALLY(yaml(vault({"list", "-format=json", "auth/token/accessors"})).as_array().size() == 1);

  put_secret("login", {{"token", "one-that-has-expired"}});
  EVENTUALLY(condition("linux", "VaultRead").contains("invalid token"));
  expect_a_job_to_run();
}

TEST_F(HashiCorp, BerthSignsInAsItselfOnlyWhereItMayForAnEntryThatConsentsAndOutlastsAnOutage) {
  const std::string reviewer = kubectl({"config", "view", "--raw", "-o", "jsonpath={.users[0].user.token}"}).text;
  vault({"auth", "enable", "kubernetes"});
  vault({"write", "auth/kubernetes/config", "kubernetes_host=" + setting("apiServerUrl"),
         "kubernetes_ca_cert=@" + file("ca.crt"), "token_reviewer_jwt=" + reviewer, "disable_local_ca_jwt=true"});
  vault({"write", "auth/kubernetes/role/berth", "bound_service_account_names=berth",
         "bound_service_account_namespaces=berth-system", "audience=vault", "token_policies=ci"});
  start_berth_for(url);
  apply_with("elsewhere", "{url: 'http://127.0.0.1:1', hashicorp: {path: ci/github, role: berth}}");
  apply_with("teams", formatted("{{url: '{}', hashicorp: {{path: ci/github, role: berth, authMount: teams}}}}", url));
  apply_with("linux",
             formatted("{{url: '{}', refreshInterval: 1s, hashicorp: {{path: ci/github, role: berth}}}}", url));
  EVENTUALLY(condition("elsewhere", "Connected").starts_with("False VaultNotAllowed"));
  EVENTUALLY(condition("teams", "Connected").ends_with(formatted("does not list {}/auth/teams", url)));
  for (const char* pool : {"elsewhere", "teams"}) remove(kube::runner_pools, pool);
  EVENTUALLY(condition("linux", "Connected").contains("berth-for-namespaces must list default"));
  consent_to("web,default");
  expect_a_job_to_run();

  vault({"operator", "seal"});
  EVENTUALLY(condition("linux", "VaultRead").contains("Vault is sealed"));
  expect_a_job_to_run();
  EXPECT_EQ(stop_berth(SIGTERM), 0);
  start_berth_for(url);
  EVENTUALLY(condition("linux", "Connected").starts_with("False VaultUnavailable"));
  unseal();
  expect_a_job_to_run();

  consent_to("web");
  EVENTUALLY(condition("linux", "Connected").starts_with("False VaultRefused"));
  EVENTUALLY(report().at_pointer("/scaleSets/linux/sessionOpen") == false);
}

/// Microsoft Entra and Key Vault at one address, as their references describe them.
class Azure : public InVault {
 protected:
  net::Task<net::Response> answer(net::ServerRequest request) {
    if (is_down) co_return net::Response{.status = 503};
    if (request.method == "POST" && request.path == "/tenant/oauth2/v2.0/token")
      co_return sign_in(net::parse_query(request.body));
    if (net::value_of(request.headers, "authorization") != "Bearer granted" || !request.query.contains("api-version"))
      co_return net::Response{.status = 401};
    if (trim(request.path, "/") != "secrets/github")
      co_return net::json_response(404, yaml("error: {code: SecretNotFound}"));
    co_return net::json_response(200, {{"value", to_text(entry)}, {"tags", tags}});
  }

  [[nodiscard]] bool is_signed(std::string_view assertion) const {
    const Words parts = split(assertion, '.');
    if (parts.size() != 3) return false;
    const Json header = yaml(from_base64(parts[0]).value());
    const Json claims = yaml(from_base64(parts[1]).value());
    return to_hex(from_base64(at(header, "x5t").view()).value()) == thumbprint &&
           at(claims, "aud").view() == url + "/tenant/oauth2/v2.0/token" && at(claims, "sub").view() == "client" &&
           Time(std::chrono::seconds(at(claims, "exp").integer())) > net::wall_time() &&
           sandbox::verify_rs256(key, parts[0] + "." + parts[1], from_base64(parts[2]).value());
  }

  net::Response sign_in(const StringMap& form) {
    const auto field = [&](std::string_view name) { return net::value_of(form, name); };
    const bool is_asserted =
        field("client_assertion_type") == "urn:ietf:params:oauth:client-assertion-type:jwt-bearer" &&
        (field("client_assertion") == trim(net::read_file(file("identity")).value()) ||
         is_signed(field("client_assertion")));
    if (field("grant_type") == "client_credentials" && field("client_id") == "client" &&
        field("scope").ends_with("/.default") && (is_asserted || field("client_secret") == "p&ss word"))
      return net::json_response(200, yaml("{access_token: granted}"));
    return net::json_response(
        401, JsonObject{{"error_description", formatted("AADSTS7000215: {} is wrong", field("client_secret"))}});
  }

  void apply_azure(std::string_view more) {
    apply_with(
        "linux",
        formatted("{{url: '{0}', refreshInterval: 1s, {1} azure: {{secret: github, tenantId: tenant, clientId: client, "
                  "authorityUrl: '{0}'}}}}",
                  url, more));
  }

  std::unique_ptr<net::HttpServer> server = net::HttpServer::listen({}, std::bind_front(&Azure::answer, this)).value();
  std::string url = formatted("http://127.0.0.1:{}", server->port());
  std::string key = sandbox::make_rsa_key();
  std::string thumbprint;
  Json entry;
  Json tags;
  bool is_down = false;
};

TEST_F(Azure, ACertificateASecretAndAWorkloadIdentityEachSignIn) {
  start_cluster();
  // As ARC wants it, with the installation's ID as a number.
  entry = {{"github_app_id", setting("githubApp.id")},
           {"github_app_installation_id", parse_integer(setting("githubApp.installationId")).value()},
           {"github_app_private_key", setting("githubApp.privateKey")}};
  ASSERT_TRUE(net::write_file(file("key.pem"), key));
  const auto made =
      run({"openssl", "req", "-x509", "-key", file("key.pem"), "-subj", "/CN=arc", "-out", file("cert.pem")});
  ASSERT_EQ(made.exit_code, 0) << made.text;
  const std::string printed = run({"openssl", "x509", "-in", file("cert.pem"), "-noout", "-fingerprint", "-sha1"}).text;
  thumbprint = lowercase(join(split(trim(split(printed, '=').back()), ':'), ""));
  start_berth_for(url);

  put_secret("login", {{"client_secret", "hunter2"}});
  apply_azure("secretName: login,");
  EVENTUALLY(condition("linux", "Connected").contains("AADSTS7000215"));
  EXPECT_THAT(condition("linux", "Connected") + berth_log(), Not(HasSubstr("hunter2")));
  put_secret("login", {{"client_secret", "p&ss word"}});
  expect_a_job_to_run();

  put_secret("signer", {{"certificate", key + net::read_file(file("cert.pem")).value()}});
  apply_azure("secretName: signer,");
  is_down = true;
  EVENTUALLY(condition("linux", "Connected").contains("HTTP 503") ||
             condition("linux", "VaultRead").contains("HTTP 503"));
  is_down = false;
  EVENTUALLY(condition("linux", "VaultRead").starts_with("True"));
  expect_a_job_to_run();

  apply_azure("");
  EVENTUALLY(condition("linux", "Connected").starts_with("False VaultRefused"));
  tags = {{"berth-for-namespaces", "*"}, {"berth-for-url", setting("githubUrl")}};
  expect_a_job_to_run();
}

}  // namespace
}  // namespace berth::e2e
