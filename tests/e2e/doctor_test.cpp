#include <set>

#include "net/crypto.hpp"
#include "tests/e2e/arch_world.hpp"

namespace berth::e2e {
namespace {

using testing::ContainsRegex;
using testing::Not;

class Doctor : public Arch {
 protected:
  net::CommandOutput doctor(const Words& flags, std::string_view kubeconfig = "kubeconfig") {
    const std::string open_registry = split(image("both"), '/').front();
    Words words{"berth",
                "doctor",
                "--kubeconfig",
                file(kubeconfig),
                "--containerd-config",
                file("credentials"),
                formatted("--insecure-registries={},{}", open_registry, front())};
    words.append_range(flags);
    return run(std::move(words));
  }

  /// "RESULT CHECK SUBJECT: message => fix", a line each.
  std::string findings(Words flags, int exit_code, std::string_view kubeconfig = "kubeconfig") {
    flags.emplace_back("--output=json");
    const net::CommandOutput output = doctor(flags, kubeconfig);
    EXPECT_EQ(output.exit_code, exit_code) << output.text;
    const Json report = parse_json(output.text).value_or(Json());
    EXPECT_EQ(at(report, "healthy").json(), Json(exit_code == 0)) << output.text;
    std::string lines;
    for (const JsonView it : at(report, "checks").array()) {
      const std::string_view result = it["result"].view();
      EXPECT_EQ(it["fix"].view().empty(), result == "ok" || result == "skipped") << to_text(it.json());
      lines += formatted("{} {} {}: {} => {}\n", result, it["check"].view(), it["subject"].view(), it["message"].view(),
                         it["fix"].view());
    }
    EXPECT_THAT(lines, Not(HasSubstr(setting("githubToken"))));
    return lines;
  }

  /// The flag that names whoever the tests run the operator as.
  std::string operators_user() {
    const Json config = yaml(net::read_file(file("berth.kubeconfig")).value());
    return "--user=" + at(config, "users.0.user.as").string();
  }

  /// All its images are on loopback.
  std::string local(std::string_view spec, const std::string& runner = "") {
    const Json images = yaml(
        formatted("{{template: {{spec: {{containers: [{{name: runner, image: '{}'}}]}}}}, reserve: {{image: '{}'}}}}",
                  runner.empty() ? image("both") : runner, image("both")));
    return to_text(merged(images, yaml(spec)));
  }

  void expect_lines(const std::string& found, const Words& patterns) {
    const Words lines = split(found, '\n');
    for (const std::string& pattern : patterns) EXPECT_THAT(lines, testing::Contains(ContainsRegex(pattern)));
  }

  /// All that programs named berth have sent the API server but reads, as "verb resource".
  std::multiset<std::string> writes() {
    std::multiset<std::string> all;
    for (const std::string& line : split(net::read_file(file("audit.log")).value(), '\n')) {
      const Json entry = parse_json(line).value_or(Json());
      const std::string_view verb = at(entry, "verb").view();
      const std::string_view resource = at(entry, "objectRef.resource").view();
      if (at(entry, "userAgent").view().starts_with("berth/") && verb != "get" && verb != "list" && verb != "watch" &&
          !resource.ends_with("accessreviews"))
        all.insert(formatted("{} {}", verb, resource));
    }
    return all;
  }
};

TEST_F(Doctor, PassesASoundInstallationAndGivesTheFixForEachFault) {
  const std::string user = operators_user();
  control("/scale-sets", "name: linux");
  apply_pool("linux", local("containerMode: kubernetes-novolume"));
  const auto before = writes();
  const std::string sound = findings({user}, 0);
  expect_lines(sound, {"^ok crds runnerpools", "^ok rbac pools, cluster-wide", "^ok rbac container hooks",
                       "^ok priorities RunnerPool default/linux: the workflow", "^ok credentials .*holds a token",
                       "^ok github .*linux exists", "^ok registry .*runner: .*linux/arm64",
                       "^ok registry .*placeholder", "^skipped webhook"});
  EXPECT_THAT(sound, Not(ContainsRegex("(skipped|warning) (rbac|crds|priorities)")));
  EXPECT_THAT(doctor({user}).text,
              testing::AllOf(testing::StartsWith("RESULT"), testing::EndsWith("0 failures, 0 warnings.\n")));
  expect_lines(findings({"--self", "--checks=rbac"}, 0, "berth.kubeconfig"), {"^ok rbac pools"});
  ASSERT_TRUE(net::write_file(file("new.json"), to_text(pool_object("new", local("{}")))));
  expect_lines(findings({"-f", file("new.json"), "--checks=github"}, 0), {"^ok github .*new will be created"});
  EXPECT_EQ(writes(), before);
  EXPECT_EQ(figure("scaleSets.linux.sessionsCreated"), 0);
  EXPECT_EQ(figure("scaleSets.new.id"), -1);

  must_kubectl({"create", "role", "some", "--verb=get,list,watch,create,patch", "--resource=pods"});
  must_kubectl({"create", "rolebinding", "some", "--role=some", "--group=system:serviceaccounts:default"});
  expect_lines(findings({"--checks=rbac", "-n", "default", "--own-namespace=default", "--service-account=other"}, 1),
               {"^failed rbac ServiceAccount default/other: does not exist",
                "^failed rbac nodes, cluster-wide: .*list,watch nodes",
                "^failed rbac pools, in default: .*; delete,deletecollection pods;",
                "^failed rbac container hooks.*pools.containerHooks", "^skipped rbac node groups"});
  must_kubectl({"delete", "clusterrolebinding", "berth-access-reviews"});
  expect_lines(findings({user, "--checks=rbac"}, 1, "berth.kubeconfig"),
               {"^failed rbac access reviews: cannot be checked"});

  share_secret("revoked", {{"github_token", "ghp_revoked"}}, setting("githubUrl"));
  share_secret("half", {{"github_app_id", "1"}}, setting("githubUrl"));
  apply_pool("missing", local("github: {secretName: none}"));
  apply_pool("deaf", local("demand: {webhook: {secretName: hook}}"));
  apply_pool("half", local("{github: {secretName: half}, reserve: {priorityClassName: absent}}"));
  apply_pool("revoked",
             local("{github: {secretName: revoked}, reserve: {priorityClassName: berth-protected-placeholder}}"));
  apply_pool("group", local("github: {runnerGroup: nobody}", front() + "/team/both:1"));
  apply_pool("mixed", local(formatted("reserve: {{prepull: ['{}']}}", image("arm")), image("amd")));
  must_kubectl({"delete", "crd", "nodegroups.berth.dev"});
  must_kubectl(
      {"patch", "crd", "runnerpools.berth.dev", "--type=json", "-p",
       R"([{"op": "remove", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/paused"}])"});
  must_kubectl({"delete", "priorityclass", "berth-placeholder", "berth-protected-job"});
  must_kubectl({"create", "priorityclass", "berth-protected-job", "--value=5"});
  const std::string broken = findings({user}, 1);
  expect_lines(broken, {"^failed crds nodegroups.berth.dev: is not installed .*berth install",
                        "^failed crds runnerpools.* lacks spec.paused", "^ok crds workerpools",
                        "^failed priorities berth-placeholder: does not exist",
                        "^failed priorities berth-protected-job: .*preempt",
                        "^failed priorities .*/half: .*absent does not exist",
                        "^failed priorities .*/revoked: .*priority 0, and its placeholder 10",
                        "^failed credentials .*/missing: Secret none in namespace berth-system ",
                        "^failed credentials .*/deaf: Secret hook in namespace berth-system ",
                        "^failed credentials .*/half: .*github_app_installation_id", "^skipped github .*/missing",
                        "^failed github .*/revoked: .*Secret revoked", "^failed github .*/group: .*github.runnerGroup",
                        "^failed registry .*/group: runner: cannot look up",
                        "^failed registry .*/mixed: .*share an architecture", "^ok github .*/linux"});
  EXPECT_THAT(broken, Not(HasSubstr("ghp_revoked")));

  control("/faults", "{path: /runner-registration, delay: 1m}");
  expect_lines(findings({"linux", "--checks=github", "--timeout=2s"}, 1),
               {"^failed github .*no usable answer within 2s"});
  EXPECT_EQ(doctor({"linus"}).exit_code, 2);
  use_kubeconfig("{}", "server: 'https://127.0.0.1:1'");
  expect_lines(findings({}, 1, "berth.kubeconfig"), {"^failed cluster .*--context"});
}

TEST_F(Doctor, FindsWhatKeepsTheApiServerFromTheWebhook) {
  expect_lines(findings({"--components=arch", "--checks=webhook"}, 1),
               {"^failed webhook berth-arch: is not registered"});
  start_webhook({"--evict-incompatible-pods"});
  ASSERT_NO_FATAL_FAILURE(register_webhook());
  const std::string sound = findings({"--components=arch", operators_user()}, 0);
  expect_lines(
      sound, {"^ok rbac architectures", "^ok rbac webhook registration", "^ok rbac webhook certificate",
              "^ok webhook Secret berth-system/berth-arch-tls: .*127.0.0.1", "^ok webhook arch.berth.dev: .*answers"});
  EXPECT_THAT(sound, Not(ContainsRegex("skipped|crds")));

  const auto set_client = [&](std::string_view config) {
    must_kubectl({"patch", "mutatingwebhookconfiguration", "berth-arch", "-p",
                  to_text(yaml(formatted("webhooks: [{{name: arch.berth.dev, clientConfig: {}}}]", config)))});
  };
  const auto store = [&](const std::string& host, Duration from, Duration to) {
    const net::KeyPair pair = net::issue_certificate({host}, net::wall_time() + from, net::wall_time() + to).value();
    put_secret("own", {{"tls.crt", pair.certificate}, {"tls.key", pair.key}, {"ca.crt", pair.certificate}});
    return formatted("{{caBundle: {}}}", to_base64(pair.certificate));
  };
  const Words own{"--checks=webhook", "--own-namespace=default", "--cert-secret=own"};
  EXPECT_EQ(stop_berth(SIGTERM), 0);
  expect_lines(findings(own, 1), {"^failed webhook Secret default/own: does not exist",
                                  "^failed webhook arch.berth.dev: .*--webhook-addr"});
  const std::string overdue = store("127.0.0.1", -100h, 1h);
  expect_lines(findings(own, 1), {"^failed webhook Secret .*caBundle of arch.berth.dev lacks"});
  set_client(overdue);
  expect_lines(findings(own, 1), {"^warning webhook Secret .*overdue"});
  set_client(store("127.0.0.1", -2h, -1h));
  expect_lines(findings(own, 1), {"^failed webhook Secret .*expired", "^failed webhook arch.berth.dev: .*valid now"});
  set_client(store("127.0.0.1", -1h, 1h));
  set_client("{url: null, service: {namespace: default, name: hook, path: /mutate/0123456789abcdef0123456789abcdef}}");
  expect_lines(findings(own, 1), {"^failed webhook Secret .*the name hook.default.svc",
                                  "^failed webhook arch.berth.dev: .*no ready endpoint"});
}

}  // namespace
}  // namespace berth::e2e
