// Jobs that a plain pool must not lose on a shared cluster.
#include "model/quantity.hpp"
#include "model/shape.hpp"
#include "net/files.hpp"
#include "tests/e2e/arch_world.hpp"

namespace berth::e2e {
namespace {

class Defaults : public World {
 protected:
  /// Karpenter does not wait for such a pod.
  static bool tolerates_disruption(const Json& pod) {
    return std::ranges::any_of(at(pod, "spec.tolerations").array(), [](JsonView it) {
      return model::tolerates(model::decode_toleration(it), {"karpenter.sh/disrupted", "", "NoSchedule"});
    });
  }

  void disrupt(std::string node) {
    ASSERT_EQ(kubectl({"taint", "node", std::move(node), "karpenter.sh/disrupted:NoSchedule"}).exit_code, 0);
  }

  bool runs(std::string_view pool, std::string_view role) {
    return std::ranges::contains(decoded(pool, role), model::Phase::running, &model::Pod::phase);
  }

  net::CommandOutput try_evicting(const std::string& pod) {
    const Json eviction{{"apiVersion", "policy/v1"}, {"kind", "Eviction"}, {"metadata", JsonObject{{"name", pod}}}};
    EXPECT_TRUE(net::write_file(file("eviction.json"), to_text(eviction)));
    return kubectl({"create", "--raw", formatted("/api/v1/namespaces/default/pods/{}/eviction", pod), "-f",
                    file("eviction.json")});
  }
};

TEST_F(Defaults, NoPodOfAJobToleratesKarpentersTaintWhateverItsTemplateSays) {
  start();
  add_node("a", 5, "taints: ['dedicated=ci:NoSchedule']");
  apply_pool("hooks", 1,
             "{containerMode: kubernetes-novolume, template: {spec: {tolerations: [{operator: Exists}]}}, "
             "workflowTemplate: {spec: {tolerations: [{operator: Exists, effect: NoSchedule}]}}}");
  apply_pool("plain", 1,
             "template: {spec: {tolerations: [{key: dedicated, operator: Exists}, {key: karpenter.sh/disrupted, "
             "operator: Exists}]}}");
  queue_jobs("hooks", 1, "1h", "container: true");
  queue_jobs("plain", 1);
  EVENTUALLY(runs("hooks", "workflow") && runs("plain", "runner"));
  const JsonArray jobs_pods = list(kube::pods, "berth.dev/role in (runner,workflow)");
  ASSERT_EQ(jobs_pods.size(), 3U);
  for (const Json& pod : jobs_pods) EXPECT_FALSE(tolerates_disruption(pod)) << at(pod, "metadata.name").view();
}

TEST_F(Defaults, WorkflowRoomLeavesANodeThatKarpenterIsRemoving) {
  start({"hook-delay=5s"});
  add_node("a", 1, "labels: {for: runners}");
  add_node("b", 1, "labels: {for: jobs}");
  apply_pool("hooks", 1,
             "{containerMode: kubernetes-novolume, maxRunners: 1, template: {spec: {nodeSelector: {for: runners}}}, "
             "workflowTemplate: {spec: {nodeSelector: {for: jobs}}}}");
  queue_jobs("hooks", 1, "1h", "container: true");
  EVENTUALLY(figure("jobs.running") == 1);
  disrupt("b");
  EVENTUALLY(!std::ranges::contains(decoded("hooks", "workflow-placeholder"), "b", &model::Pod::node));
  add_node("c", 1, "labels: {for: jobs}");
  EVENTUALLY(runs("hooks", "workflow"));
  EXPECT_EQ(decoded("hooks", "workflow").at(0).node, "c");
  EXPECT_FALSE(tolerates_disruption(pods("hooks", "workflow").at(0)));
}

TEST_F(Defaults, AWorkflowPodStillJoinsItsRunnerOnANodeThatKarpenterHasTainted) {
  start({"hook-delay=3s"});
  add_node("a", 2);
  apply_pool("hooks", 1, "containerMode: kubernetes");
  queue_jobs("hooks", 1, "1h", "container: true");
  EVENTUALLY(figure("jobs.running") == 1);
  disrupt("a");
  EVENTUALLY(runs("hooks", "workflow"));
  // The runner is what Karpenter waits for.
  EXPECT_FALSE(tolerates_disruption(pods("hooks", "runner").at(0)));
  control("/jobs/finish");
  expect_all_succeed(1);
}

constexpr std::string_view protected_pool = R"({containerMode: kubernetes-novolume,
    reserve: {priorityClassName: berth-protected-placeholder, workflowPriorityClassName: berth-protected-placeholder},
    template: {spec: {priorityClassName: berth-protected-job}}, workflowTemplate: {spec: {priorityClassName: berth-protected-job}}})";

TEST_F(Defaults, NoClassOfBerthsEvictsABusyRunner) {
  start();
  add_node("a", 1);
  apply_pool("plain", 1, "{}");
  queue_jobs("plain", 1);
  EVENTUALLY(figure("jobs.running") == 1);
  for (const Json& priority : list(kube::priority_classes)) {
    const std::string name = at(priority, "metadata.name").string();
    if (!name.starts_with("berth-")) continue;
    apply(
        formatted("{{apiVersion: v1, kind: Pod, metadata: {{name: {0}}}, spec: {{priorityClassName: {0}, containers: "
                  "[{{name: it, image: '127.0.0.1:1/it', resources: {{requests: {{cpu: 1}}}}}}]}}}}",
                  name));
    EVENTUALLY(to_text(get(kube::pods, name)).contains("not eligible due to preemptionPolicy=Never"));
  }
  control("/jobs/finish");
  expect_all_succeed(1);
}

TEST_F(Defaults, AProtectedJobKeepsItsRoomFromOrdinaryPodsThatWait) {
  start();
  add_node("a", 2);
  apply_pool("hooks", 1, protected_pool);
  EVENTUALLY(offer("hooks") == 1);
  EVENTUALLY(condition("hooks", "PrioritiesOrdered").starts_with("True"));
  apply(
      "{apiVersion: v1, kind: Pod, metadata: {name: rival}, spec: {containers: [{name: it, image: '127.0.0.1:1/it', "
      "resources: {requests: {cpu: 1}}}]}}");
  EVENTUALLY(to_text(get(kube::pods, "rival")).contains("Unschedulable"));
  queue_jobs("hooks", 1, "1h", "container: true");
  EVENTUALLY(runs("hooks", "workflow"));
  const Json rival = get(kube::pods, "rival");
  EXPECT_FALSE(at(rival, "spec.nodeName"));
}

TEST_F(Defaults, ATemplateWithNoRequestsGetsALimitRangesOrElseTheDefaultTemplates) {
  start();
  add_node("a", 2);
  constexpr std::string_view as_in_arc =
      "template: {spec: {containers: [{name: runner, image: '127.0.0.1:1/runner', command: [run]}]}}";
  apply_pool("bare", as_in_arc);
  queue_jobs("bare", 60);
  EVENTUALLY(figure("jobs.running") == 2 && condition("bare", "Reserved").starts_with("False Unschedulable"));
  EXPECT_EQ(offer("bare"), 2);
  EXPECT_EQ(decoded("bare", "runner").at(0).requests["memory"], model::parse_quantity("2Gi"));

  apply(
      "{apiVersion: v1, kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: Container, defaultRequest: "
      "{cpu: 250m}}]}}");
  add_node("b", 1, "taints: ['for=ranged:NoSchedule']");
  apply_pool("ranged",
             to_text(merged(yaml(as_in_arc), yaml("template: {spec: {tolerations: [{key: for, operator: Exists}]}}"))));
  queue_jobs("ranged", 60);
  EVENTUALLY(figure("scaleSets.ranged.running") == 4);
  EXPECT_EQ(decoded("ranged", "runner").at(0).requests["memory"], 0);

  // With the quota full, no dry run can show the LimitRange's defaults to the next process.
  apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: full}, spec: {hard: {pods: 1}}}");
  EVENTUALLY(to_text(get(kube::resource_quotas, "full")).contains("used"));
  EXPECT_EQ(stop_berth(SIGTERM), 0);
  EVENTUALLY(!condition("ranged", "Connected").starts_with("True"));
  start_berth();
  EVENTUALLY(condition("ranged", "Connected").starts_with("True"));
  const Json ranged = get(kube::runner_pools, "ranged");
  EXPECT_EQ(at(ranged, "status.defaults.runner").json(), yaml("cpu: 250m"));
}

TEST_F(Defaults, ALimitRangeThatGivesOnlyMemoryLeavesTheDefaultCpuAndPlanShowsBoth) {
  start();
  add_node("a", 2);
  apply(
      "{apiVersion: v1, kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: Container, defaultRequest: "
      "{memory: 256Mi}}]}}");
  apply_pool("bare", "template: {spec: {containers: [{name: runner, image: '127.0.0.1:1/runner', command: [run]}]}}");
  queue_jobs("bare", 60);
  EVENTUALLY(figure("jobs.running") == 2 && condition("bare", "Reserved").starts_with("False Unschedulable"));
  EXPECT_EQ(offer("bare"), 2);

  const Json plan = yaml(run({"berth", "plan", "-o", "json", "--kubeconfig", file("kubeconfig")}).text);
  const JsonView pod = JsonView(JsonView(plan)["pools"].array().at(0))["podSpec"];
  EXPECT_EQ(pod["containers"].find("name", "runner")["resources"]["requests"].json(),
            yaml("{cpu: '1', memory: 256Mi}"));
}

TEST_F(Defaults, LinuxPodsStayOffALargerWindowsNode) {
  start();
  add_node("linux", 4);
  add_node("windows", 64, "labels: {kubernetes.io/os: windows}");
  apply_pool("hooks", "containerMode: kubernetes-novolume");
  apply_pool("plain");
  apply_pool("own", 1, "template: {spec: {os: {name: windows}}}");
  queue_jobs("hooks", 1, "1h", "container: true");
  queue_jobs("plain", 1);
  queue_jobs("own", 1);
  EVENTUALLY(runs("hooks", "workflow") && runs("plain", "runner") && runs("own", "runner"));
  for (const JsonView pod : list(kube::pods, "berth.dev/pool")) {
    const bool is_for_windows = pod["metadata"]["labels"]["berth.dev/pool"].view() == "own";
    EXPECT_NE(pod["spec"]["nodeName"].view(), is_for_windows ? "linux" : "windows");
  }
}

TEST_F(Defaults, WithoutTheWebhookAPendingWorkflowPodIsNotEvictedEither) {
  start();
  add_node("a", 3);
  apply_pool("hooks", 1, "containerMode: kubernetes-novolume");
  apply_pool("other", 1, "{}");
  EVENTUALLY(offer("hooks") == 1 && offer("other") == 1);
  control("/settings", "{hook-delay: 2s}");
  queue_jobs("hooks", 1, "1s", "container: true");
  EVENTUALLY(figure("jobs.running") == 1);
  control("/settings", "{pod-start-delay: 15s}");
  EVENTUALLY(std::ranges::contains(decoded("hooks", "workflow"), "a", &model::Pod::node));

  EXPECT_THAT(try_evicting(names(pods("hooks", "workflow")).at(0)).text, HasSubstr("may already have a job"));
  EXPECT_EQ(try_evicting(names(pods("other", "runner-placeholder")).at(0)).exit_code, 0);
  EVENTUALLY(kubectl({"drain", "a", "--delete-emptydir-data"}).exit_code == 0);
  expect_all_succeed(1);
}

TEST_F(Defaults, AJobRunsInItsRoomWithPodLevelResourcesAndAWorkVolumeOfAnotherName) {
  start();
  add_node("a", 4);
  apply_pool("hooks", R"({containerMode: kubernetes,
    template: {spec: {volumes: [{name: scratch, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}],
      containers: [{name: runner, volumeMounts: [{name: scratch, mountPath: /home/runner/_work}]}]}},
    workflowTemplate: {spec: {resources: {requests: {cpu: 3}, limits: {memory: 4Gi}}}}})");
  queue_jobs("hooks", 1, "1h", "container: true");
  EVENTUALLY(runs("hooks", "workflow"));
  const model::Pod workflow = decoded("hooks", "workflow").at(0);
  EXPECT_EQ(workflow.requests["cpu"], 3000);
  EXPECT_EQ(workflow.limits["memory"], model::parse_quantity("4Gi"));
}

using Image = Arch;

TEST_F(Image, ItsConfigAndNotItsNameSaysWhetherBerthStartsTheRunner) {
  must({"crane", "mutate", image("amd"), "--entrypoint", "/start.sh", "-t", image("actions-runner")});
  must({"crane", "mutate", image("amd"), "--cmd", "/bin/bash", "-t", image("shell")});
  must({"crane", "index", "append", "-m", image("shell"), "-t", image("mirror")});
  start_berth({"--insecure-registries=" + split(image("amd"), '/').front(), "--webhook-addr=0", "--containerd-config",
               file("credentials")});
  for (const auto& [name, command] : StringMap{{"actions-runner", ""}, {"mirror", "/home/runner/run.sh"}}) {
    apply_pool(name, 1,
               formatted("{{minRunners: 1, reserve: {{image: '{}'}}, template: {{spec: {{containers: [{{name: runner, "
                         "image: '{}'}}]}}}}}}",
                         image("both"), image(name)));
    EVENTUALLY(pods(name, "runner").size() == 1);
    const JsonArray runners = pods(name, "runner");
    EXPECT_EQ(join(at(runners.at(0), "spec.containers.0.command").strings(), " "), command);
  }
}

}  // namespace
}  // namespace berth::e2e
