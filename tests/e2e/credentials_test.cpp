// Credentials are used only from where no job can reach them, and only as their Secret consents.
#include <fstream>

#include "tests/e2e/world.hpp"

namespace berth::e2e {
namespace {

using testing::Not;
using testing::StartsWith;

class Credentials : public World {
 protected:
  bool may(std::string_view account, std::string verb, std::string what, std::string space) {
    const std::string user = formatted("--as=system:serviceaccount:default:{}", account);
    return kubectl({"auth", "can-i", std::move(verb), std::move(what), "-n", std::move(space), user}).exit_code == 0;
  }

  void annotate(std::string_view secret, std::string annotation) {
    const auto done = kubectl(
        {"-n", "berth-system", "annotate", "--overwrite", "secret", std::string(secret), std::move(annotation)});
    ASSERT_EQ(done.exit_code, 0) << done.text;
  }

  net::CommandOutput doctor(std::string check) {
    return run({"berth", "doctor", "--kubeconfig", file("kubeconfig"), "--checks=" + std::move(check)});
  }

  bool is(std::string_view pool, std::string_view state) { return condition(pool, "Ready").starts_with(state); }
};

TEST_F(Credentials, SetsThatShareASecretAndAreImportedOneByOneShareItsCopy) {
  start_sandbox();
  for (const char* name : {"one", "two"}) {
    const std::string values = file(formatted("{}.yaml", name));
    std::ofstream(values) << formatted(
        "{{githubConfigUrl: 'http://127.0.0.1:1/{}', githubConfigSecret: github, containerMode: {{type: "
        "kubernetes-novolume}}}}",
        name);
    const std::string said = run({"sh", "-c", R"("$@" 2>&1 >/dev/null)", "sh", "berth", "import", "--name", name, "-n",
                                  "default", "-f", values})
                                 .text;
    const std::string line = split(said.substr(said.find("kubectl create namespace")), '\n').front();
    const auto copied =
        run({"env", "KUBECONFIG=" + file("kubeconfig"), "KUBECACHEDIR=" + file("kubectl-cache"), "sh", "-c", line});
    ASSERT_EQ(copied.exit_code, 0) << copied.text;
  }
  const Json copy = yaml(kubectl({"get", "secret", "default-github", "-n", "berth-system", "-o", "json"}).text);
  EXPECT_EQ(at(copy, "metadata.annotations")["berth.dev/for-url"].view(),
            "http://127.0.0.1:1/one,http://127.0.0.1:1/two");
}

TEST_F(Credentials, BesideContainerHooksTheyAreNotUsedAndTheConditionsCommandsMoveThem) {
  start_sandbox();
  add_node("a", 3);
  put_secret("hook-secret", {{"secret", "signs-the-deliveries"}});
  apply_pool("plain", 1, "demand: {webhook: {secretName: hook-secret}}");
  apply_pool("hooks", 1, "{containerMode: kubernetes-novolume, github: {secretNamespace: default}}");
  ASSERT_EQ(kubectl({"create", "namespace", "other"}).exit_code, 0);
  ASSERT_EQ(try_apply(pool_object("stranger", "github: {secretNamespace: default, url: 'http://127.0.0.1:1/theirs'}"),
                      {"-n", "other"})
                .exit_code,
            0);

  const net::CommandOutput before = doctor("credentials");
  EXPECT_EQ(before.exit_code, 1);
  EXPECT_THAT(before.text, HasSubstr("the jobs of pool default/hooks run container hooks there"));
  EXPECT_THAT(before.text, HasSubstr("kubectl -n default delete secret github hook-secret"));

  start_berth();
  EVENTUALLY(is("plain", "False CredentialsExposed") && is("hooks", "False CredentialsExposed"));
  EXPECT_EQ(figure("github.requests"), 0);
  EXPECT_THAT(condition("plain", "DemandKnown"), StartsWith("False"));

  const std::string message = condition("plain", "Ready");
  const std::string commands = message.substr(message.find("kubectl"));
  EXPECT_THAT(commands, testing::Not(testing::ContainsRegex("other|theirs"))) << "it had no consent, and gains none";
  const auto moved =
      run({"env", "KUBECONFIG=" + file("kubeconfig"), "KUBECACHEDIR=" + file("kubectl-cache"), "sh", "-c", commands});
  ASSERT_EQ(moved.exit_code, 0) << moved.text;
  EVENTUALLY(offer("plain") == 1 && offer("hooks") == 1 && condition("plain", "DemandKnown").starts_with("True"));
  queue_jobs("hooks", 1, "1s", "container: true");
  queue_jobs("plain", 1, "1s");
  expect_all_succeed(2);
  EXPECT_TRUE(get(kube::secrets, "github").is_null());
  EXPECT_TRUE(may("hooks-berth-runner", "list", "secrets", "default"));
  EXPECT_FALSE(may("hooks-berth-runner", "get", "secrets", "berth-system"));
  EXPECT_FALSE(may("hooks-berth-runner", "create", "pods", "berth-system"));
  ASSERT_EQ(kubectl({"delete", "runnerpool", "stranger", "-n", "other"}).exit_code, 0);
  EXPECT_EQ(doctor("credentials").exit_code, 0);
}

TEST_F(Credentials, TheyAreNotUsedWhileBerthMayNotAskWhatJobsMayDo) {
  start_sandbox();
  add_node("a", 1);
  const Words binding{"patch", "clusterrolebinding", "berth-access-reviews", "--type=json", "-p"};
  const auto bind_to = [&](std::string_view account) {
    Words words = binding;
    words.push_back(formatted(R"([{{"op": "replace", "path": "/subjects/0/name", "value": "{}"}}])", account));
    return kubectl(std::move(words)).exit_code;
  };
  ASSERT_EQ(bind_to("nobody"), 0);
  apply_pool("plain", 1, "{}");
  start_berth();
  EVENTUALLY(is("plain", "False CredentialsUnchecked"));
  EXPECT_EQ(figure("github.requests"), 0);
  ASSERT_EQ(bind_to("berth"), 0);
  EVENTUALLY(offer("plain") == 1);
}

TEST_F(Credentials, APoolWhoseSecretBecomesReachableSeesItsJobOutAndThenSignsOff) {
  start();
  add_node("a", 1);
  apply_pool("plain", 1, "{}");
  queue_jobs("plain", 1);
  EVENTUALLY(figure("jobs.running") == 1);
  apply_pool("hooks", 1, "containerMode: kubernetes-novolume");
  EVENTUALLY(is("plain", "False CredentialsExposed") && offer("plain") == 0);
  control("/jobs/finish");
  expect_all_succeed(1);
  expect_nothing_left("plain");
  EVENTUALLY(to_text(report()).contains(R"("sessionOpen":false)"));

  remove(kube::runner_pools, "hooks");
  EVENTUALLY(offer("plain") == 1);
}

TEST_F(Credentials, AJobsOwnRightsCountToo) {
  start_sandbox();
  add_node("a", 2);
  ASSERT_EQ(kubectl({"create", "serviceaccount", "deployer"}).exit_code, 0);
  ASSERT_EQ(kubectl({"create", "role", "deploy", "--verb=create", "--resource=pods"}).exit_code, 0);
  ASSERT_EQ(
      kubectl({"create", "rolebinding", "deploy", "--role=deploy", "--serviceaccount=default:deployer"}).exit_code, 0);
  apply_pool("plain", 1, "{}");
  keep_secrets_apart();
  apply_pool("deploys", 1, "template: {spec: {serviceAccountName: deployer}}");
  start_berth();
  EVENTUALLY(is("plain", "False CredentialsExposed") && offer("deploys") == 1);
  EXPECT_THAT(condition("plain", "Ready"),
              HasSubstr("pool default/deploys may create pods there, as the ServiceAccount deployer"));

  ASSERT_EQ(kubectl({"create", "clusterrolebinding", "wide", "--clusterrole=cluster-admin",
                     "--serviceaccount=default:deployer"})
                .exit_code,
            0);
  EVENTUALLY(condition("plain", "Ready").ends_with("take that right away"));
  ASSERT_EQ(kubectl({"delete", "clusterrolebinding", "wide"}).exit_code, 0);

  remove(kube::role_bindings, "deploy");
  EVENTUALLY(offer("plain") == 1);
}

TEST_F(Credentials, ASecretElsewhereMustConsentToTheNamespaceAndToWhoeverWouldSeeIt) {
  start();
  add_node("a", 2);
  keep_secrets_apart();
  annotate("github", "berth.dev/for-namespaces=ci,web");
  apply_pool("linux", 1, "{}");
  apply_pool("guess", 1, "github: {secretName: gitlab}");
  EVENTUALLY(is("linux", "False SecretNotShared") && is("guess", "False SecretNotShared"));
  // Nothing tells a Secret that withholds its consent from one that does not exist.
  EXPECT_EQ(split(condition("linux", "Ready"), ' ').size(), split(condition("guess", "Ready"), ' ').size());

  annotate("github", "berth.dev/for-url=" + setting("githubUrl") + "-labs");
  annotate("github", "berth.dev/for-namespaces=ci, default");
  EXPECT_THAT(doctor("credentials").text, HasSubstr("berth.dev/for-url must list " + setting("githubUrl")));
  EXPECT_EQ(figure("github.requests"), 0);
  annotate("github", "berth.dev/for-url=" + setting("githubUrl"));
  EVENTUALLY(offer("linux") == 1);

  apply_pool("linux", 1, formatted("github: {{proxy: {{http: {{url: '{}'}}}}}}", setting("proxyUrl")));
  EVENTUALLY(is("linux", "False SecretNotShared"));
  EXPECT_EQ(figure("proxy.requests"), 0);
}

TEST_F(Credentials, HooksGetNoRightsInBerthsOwnNamespace) {
  start();
  add_node("a", 4);
  keep_secrets_apart();
  apply_pool("linux", 1, "{}");
  ASSERT_EQ(try_apply(pool_object("inside", "containerMode: kubernetes-novolume"), {"-n", "berth-system"}).exit_code,
            0);
  EVENTUALLY(events().contains("UnsafeNamespace") && offer("linux") == 1);
  EXPECT_TRUE(list(kube::role_bindings, "berth.dev/pool").empty());
}

TEST_F(Credentials, AnInstallForSomeNamespacesReadsThemFromItsOwn) {
  start_sandbox();
  use_chart_account("berth-confined", {"namespaces={default}"});
  start_berth({"--namespaces=default"});
  add_node("a", 2);
  apply_pool("hooks", 1, "containerMode: kubernetes-novolume");
  queue_jobs("hooks", 1, "1s", "container: true");
  expect_all_succeed(1);
}

TEST_F(Credentials, HooksThatLackTheirRightsAreFoundBeforeAJobIsTaken) {
  start();
  add_node("a", 2);
  ASSERT_EQ(kubectl({"create", "serviceaccount", "mine"}).exit_code, 0);
  apply_pool("hooks", 1, "{containerMode: kubernetes-novolume, template: {spec: {serviceAccountName: mine}}}");
  queue_jobs("hooks", 1, "1s", "container: true");
  EVENTUALLY(is("hooks", "False HooksLackRights"));
  const net::CommandOutput found = doctor("rbac");
  EXPECT_EQ(found.exit_code, 1);
  EXPECT_THAT(found.text, HasSubstr("ServiceAccount default/mine, which may not: get pods"));

  ASSERT_EQ(kubectl({"create", "rolebinding", "mine", "--clusterrole=cluster-admin", "--serviceaccount=default:mine"})
                .exit_code,
            0);
  expect_all_succeed(1);
  EXPECT_THAT(doctor("rbac").text, HasSubstr("its container hooks have every right"));
}

TEST_F(Credentials, DoctorNamesTheMissingPermissionAndAGroupThatLeavesOutPublicRepositories) {
  start_sandbox({"runner-permission=false"});
  apply_pool("linux");
  const net::CommandOutput refused = doctor("github");
  EXPECT_EQ(refused.exit_code, 1);
  EXPECT_THAT(refused.text, HasSubstr("Self-hosted runners: read and write"));

  control("/settings", "{runner-permission: true, public-repositories: 3}");
  EXPECT_THAT(doctor("github").text, HasSubstr("Default leaves out public repositories, and acme has 3"));
  control("/settings", "{groups-allow-public: true}");
  EXPECT_THAT(doctor("github").text, Not(HasSubstr("leaves out")));
}

}  // namespace
}  // namespace berth::e2e
