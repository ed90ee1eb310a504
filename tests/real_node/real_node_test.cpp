// The packaged chart and image on a real kubelet.
#include "base/version.hpp"
#include "tests/real_node/stage.hpp"

namespace berth::e2e {
namespace {

using testing::Not;

constexpr std::string_view store = "app.kubernetes.io/name=berth-history";

class RealNode : public Stage {
 protected:
  static std::string package(std::string_view pattern) {
    const std::string_view number = version();
    return formatted("{}/{}", variable("BERTH_DIST"), format_arguments(pattern, std::make_format_args(number)));
  }

  static void install(const Words& settings) {
    Words words{"helm", "upgrade", "--install", "berth", package("berth-{}.tgz"), "--namespace=berth-system", "--wait"};
    for (const std::string& setting : settings) words.push_back("--set=" + setting);
    must(words);
  }

  /// The cluster has no provisioner, and no DNS.
  void give_history_storage(Words& settings) {
    const std::string folder = variable("CLUSTER_DIR") + "/records";
    must({"install", "-d", "-m", "777", folder});
    must({"kubectl", "apply", "-f",
          scratch("volume.yaml",
                  formatted("{{apiVersion: v1, kind: PersistentVolume, metadata: {{name: records}}, spec: {{"
                            "storageClassName: local, capacity: {{storage: 10Gi}}, accessModes: [ReadWriteOnce], "
                            "hostPath: {{path: {}}}}}}}",
                            folder))});
    settings.emplace_back("history.storage.className=local");
    install(settings);
    const Json pod = get(pods(std::string(store), "Running", "berth-system").at(0), "berth-system");
    must(
        {"kubectl", "patch", "deployment/berth", "-n", "berth-system", "-p",
         formatted(
             R"({{"spec": {{"template": {{"spec": {{"hostAliases": [{{"ip": "{}", "hostnames": ["berth-history.berth-system.svc"]}}]}}}}}}}})",
             at(pod, "status.podIP").view())});
    must({"kubectl", "rollout", "status", "deployment/berth", "-n", "berth-system"});
    EVENTUALLY(recorded() == "Stored");
  }

  static std::string recorded() {
    const Json pool = get("runnerpool/linux", "ci");
    return at(pool, "status.conditions").find("type", "Recorded")["reason"].string();
  }

  /// Through a change of leader, an upgrade and a restart of the store, and for a user with no right but to read the
  /// pools.
  void expect_records_to_last(Words settings) {
    queue_jobs(1, "echo about to crash with token=hunter2; until [ -e /tmp/go ]; do sleep 0.2; done; kill -USR1 1");
    EVENTUALLY(run({"berth", "jobs", "--outcome=running"}).text.contains("linux-runner"));
    // A job can begin before the kubelet has reported its pod.
    EVENTUALLY(pods("berth.dev/role=runner", "Running").size() == 1);
    const std::string runner = pods("berth.dev/role=runner", "Running").at(0).substr(4);
    must({"kubectl", "rollout", "restart", "deployment/berth", "-n", "berth-system"});
    must({"kubectl", "rollout", "status", "deployment/berth", "-n", "berth-system"});
    EVENTUALLY(pods(std::string(replicas), "", "berth-system").size() == 2);
    queue_jobs(1, "true");
    EVENTUALLY(run({"berth", "jobs", "--outcome=succeeded"}).text.contains("job 12"));
    must({"kubectl", "exec", "-n", "ci", runner, "--", "touch", "/tmp/go"});
    EVENTUALLY(run({"berth", "explain", runner}).text.contains("about to crash with token=[hidden]"));

    const Words before_upgrade = pods(std::string(store), "Running", "berth-system");
    settings.emplace_back("history.resources.requests.cpu=60m");
    install(settings);
    EXPECT_NE(pods(std::string(store), "Running", "berth-system"), before_upgrade);
    must({"kubectl", "delete", "pod", "-l", std::string(store), "-n", "berth-system"});
    must({"kubectl", "create", "role", "reader", "-n", "ci", "--verb=list", "--resource=runnerpools"});
    must({"kubectl", "create", "rolebinding", "reader", "-n", "ci", "--role=reader", "--user=reader"});
    Json config = parse_json(must({"kubectl", "config", "view", "--flatten", "-o", "json"})).value();
    config.at("users").at(0).at("user").as_object()["as"] = "reader";
    const std::string reader = scratch("reader.kubeconfig", to_text(config));
    EVENTUALLY(run({"berth", "jobs", "-n", "ci", "--kubeconfig", reader}).text.contains("Crashed"));
    EXPECT_EQ(split(trim(must({"berth", "jobs", "--search", "job 11"})), '\n').size(), 2);
  }
};

// The second schedule is open whenever the first is not, and both need the image's time zone data.
constexpr std::string_view scheduled_pool = R"(
  maxRunners: 3
  reserve:
    image: localhost/pause:1
    prepull: [localhost/runner:1]
    maxProbe: 0
    schedules:
      - {start: "06:00", end: "18:00", timeZone: Asia/Kolkata, spare: 2}
      - {start: "18:00", end: "06:00", timeZone: Asia/Kolkata, spare: 2})";

TEST_F(RealNode, HelmInstallsTheImageAndJobsRunInContainersThroughAnUpgrade) {
  must({"ctr", "-n", "k8s.io", "images", "import", package("berth-{}-image.tar")});
  must({"kubectl", "create", "namespace", "ci"});
  must({"kubectl", "create", "namespace", "berth-system"});
  must({"kubectl", "label", "namespace", "berth-system", "pod-security.kubernetes.io/enforce=restricted"});
  const std::string registry = host() + ":5000";
  Words settings{formatted("extraArgs={{--insecure-registries={}}}", registry), "history.prices.hourly.cpu=0.03"};
  install(settings);
  ASSERT_FALSE(HasFailure());
  const Words first_replicas = pods(std::string(replicas), "Running", "berth-system");
  ASSERT_EQ(first_replicas.size(), 2);

  // The API server reaches the webhook by its Service, and trusts the certificate that Berth issued.
  must({"crane", "push", package("berth-{}-image.tar"), registry + "/berth:1"});
  EVENTUALLY(run({"kubectl", "run", "probe", "-n", "ci", "--image", registry + "/berth:1", "--dry-run=server", "-o",
                  "jsonpath={.spec.affinity}"})
                 .text.contains("amd64"));

  apply_pool(scheduled_pool, "200m");
  ASSERT_FALSE(HasFailure());
  EVENTUALLY(figure("scaleSets.linux.advertised") == 2);
  const Words placeholders = pods("berth.dev/role=runner-placeholder", "Running");
  ASSERT_EQ(placeholders.size(), 2);
  EXPECT_EQ(must({"kubectl", "exec", "-n", "ci", placeholders[0], "-c", "runner", "--", "id", "-u"}), "65535\n");

  // Only the leader checks signatures, so a standby that refuses this one has reached the leader's pod.
  net::HttpClient http;
  const auto deliver_to = [&](JsonView pod) {
    const auto reply = net::run_until_done(
        http.send({.method = "POST",
                   .url = formatted("http://{}:8082/webhooks/github", pod["status"]["podIP"].view()),
                   .headers = {{"x-hub-signature-256", "sha256=00"}},
                   .body = "{}"}));
    return reply ? reply->body : reply.error().message;
  };
  const Json both = get("pods", "berth-system");
  for (const Json& pod : at(both, "items").array()) EVENTUALLY(deliver_to(pod).contains("matches no pool"));

  queue_jobs(1, "echo working on $(hostname); until [ -e /tmp/go ]; do sleep 0.2; done");
  EVENTUALLY(figure("jobs.running") == 1 && pods("berth.dev/role=runner", "Running").size() == 1);
  const std::string busy = pods("berth.dev/role=runner").at(0);
  EVENTUALLY(run({"kubectl", "logs", "-n", "ci", busy}).text.contains("working on " + busy.substr(4)));
  const Words left = pods("berth.dev/role=runner-placeholder");
  EXPECT_THAT(left, Not(testing::IsSupersetOf(placeholders))) << "the runner took no placeholder's room";

  queue_jobs(8, "sleep 1");
  settings.emplace_back("log.level=debug");
  install(settings);
  EVENTUALLY(pods(std::string(replicas), "", "berth-system").size() == 2);
  EXPECT_THAT(pods(std::string(replicas), "Running", "berth-system"),
              testing::Each(Not(testing::AnyOfArray(first_replicas))));
  queue_jobs(1, "true");
  EVENTUALLY(figure("jobs.succeeded") + figure("jobs.failed") == 9);
  must({"kubectl", "exec", "-n", "ci", busy, "--", "touch", "/tmp/go"});
  EVENTUALLY(figure("jobs.succeeded") + figure("jobs.failed") == 10);
  EXPECT_EQ(figure("jobs.failed"), 0);
  EXPECT_EQ(figure("jobs.requeued"), 0);
  EVENTUALLY(pods("berth.dev/role=runner").empty() && figure("scaleSets.linux.advertised") == 2);

  EXPECT_EQ(recorded(), "StoreUnavailable") << "all that was on a cluster without storage";
  ASSERT_NO_FATAL_FAILURE(give_history_storage(settings));
  ASSERT_NO_FATAL_FAILURE(expect_records_to_last(settings));

  const Json operators = get("pods", "berth-system");
  for (const Json& pod : at(operators, "items").array())
    EXPECT_EQ(at(pod, "status.containerStatuses.0.restartCount").integer(-1), 0);
  EXPECT_THAT(must({"kubectl", "logs", "-n", "berth-system", "-l", std::string(replicas), "--tail=-1"}),
              Not(HasSubstr("forbidden")));
  EXPECT_THAT(must({"kubectl", "get", "events", "-n", "ci"}), Not(HasSubstr("OutOf")));

  must({"kubectl", "delete", "runnerpool", "linux", "-n", "ci"});
  EVENTUALLY(pods("berth.dev/pool").empty());
  must({"helm", "uninstall", "berth", "--namespace=berth-system"});
  EVENTUALLY(pods(std::string(replicas), "", "berth-system").empty());
}

}  // namespace
}  // namespace berth::e2e
