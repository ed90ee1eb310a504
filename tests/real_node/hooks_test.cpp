// The real container hooks, from $OLD_HOOKS and $NEW_HOOKS, with the Role and the template that Berth writes. This
// machine's Node.js runs them.
#include <filesystem>

#include "kube/config.hpp"
#include "model/node.hpp"
#include "tests/e2e/arch_world.hpp"
#include "tests/real_node/stage.hpp"

namespace berth::e2e {
namespace {

struct Case {
  std::string name;
  std::string mode;
  const char* hooks = nullptr;
};

constexpr std::string_view objects = R"(
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {{name: by-hand, annotations: {{storageclass.kubernetes.io/is-default-class: "true"}}}}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: PersistentVolume
metadata: {{name: {0}}}
spec: {{storageClassName: by-hand, accessModes: [ReadWriteOnce], capacity: {{storage: 10Gi}}, hostPath: {{path: "{1}"}}}}
---
apiVersion: berth.dev/v1alpha1
kind: RunnerPool
metadata: {{name: linux, namespace: {0}}}
spec:
  github: {{url: "{2}", secretName: github, secretNamespace: berth-system, caBundle: {{configMapName: ca}}}}
  containerMode: {3}
  maxRunners: 1
  reserve: {{image: localhost/pause:1, containerSteps: true}}
  workflowTemplate: {{spec: {{containers: [{{name: job, resources: {{requests: {{cpu: 200m, memory: 32Mi}}}}}}]}}}}
  template:
    spec:
      containers:
        - name: runner
          image: localhost/runner:1
          command: [/home/runner/run.sh]
          env: [{{name: GITHUB_STAND_IN, value: "{4}"}}, {{name: ACTIONS_RUNNER_CONTAINER_HOOKS, value: /hooks.js}}]
          resources: {{requests: {{cpu: 200m, memory: 32Mi}}}}
          volumeMounts:
            - {{name: hooks, mountPath: /hooks.js}}
            - {{name: node, mountPath: /node}}
            - {{name: lib, mountPath: /lib, readOnly: true}}
            - {{name: lib, mountPath: /usr/lib, readOnly: true}}
            - {{name: loader, mountPath: /lib64, readOnly: true}}
      volumes:
        - {{name: hooks, hostPath: {{path: "{5}"}}}}
        - {{name: node, hostPath: {{path: "{6}"}}}}
        - {{name: lib, hostPath: {{path: /lib}}}}
        - {{name: loader, hostPath: {{path: /lib64}}}})";

// Its placeholders take all the room that is left.
constexpr std::string_view neighbour = R"(
apiVersion: berth.dev/v1alpha1
kind: RunnerPool
metadata: {{name: neighbour, namespace: {}}}
spec:
  github: {{url: "{}", secretName: github, secretNamespace: berth-system, caBundle: {{configMapName: ca}}}}
  reserve: {{image: localhost/pause:1, spare: 3, reclaimAfter: 0s}}
  template: {{spec: {{containers: [{{name: runner, image: localhost/runner:1, resources: {{requests: {{cpu: {}m}}}}}}]}}}})";

class Hooks : public Stage, public testing::WithParamInterface<Case> {
 protected:
  void prepare(const std::string& space) {
    run({"kubectl", "delete", "namespace", "berth-system"});
    must({"kubectl", "create", "namespace", "berth-system"});
    must({"kubectl", "create", "namespace", space});
    must({"berth", "install"});
    for (const std::string& each : Words{"berth-system", space}) add_credentials(each);
    must({"kubectl", "annotate", "secret", "github", "-n", "berth-system", "berth.dev/for-namespaces=" + space,
          "berth.dev/for-url=" + github_url()});
    const std::string disk = formatted("{}/{}", variable("CLUSTER_DIR"), space);
    std::filesystem::create_directory(disk);
    std::filesystem::permissions(disk, std::filesystem::perms::all);
    const std::string node(trim(must({"node", "-p", "process.execPath"})));
    must({"kubectl", "apply", "-f",
          scratch("pool.yaml", formatted(objects, space, disk, github_url(), GetParam().mode, runners_url(),
                                         variable(GetParam().hooks), node))});
  }

  void fill_node(const std::string& space) {
    const Json node = get("node/real", "default");
    const model::Milli left = model::decode_node(node).allocatable.cpu() - 600;
    must({"kubectl", "apply", "-f", scratch("neighbour.yaml", formatted(neighbour, space, github_url(), left / 2))});
    EVENTUALLY(figure("scaleSets.neighbour.advertised") == 2);
  }
};

INSTANTIATE_TEST_SUITE_P(Real, Hooks,
                         testing::Values(Case{"old", "kubernetes", "OLD_HOOKS"}, Case{"new", "kubernetes", "NEW_HOOKS"},
                                         Case{"novolume", "kubernetes-novolume", "NEW_HOOKS"}),
                         [](const auto& it) { return it.param.name; });

TEST_P(Hooks, EachPodOfAJobLandsInItsRoomAndNothingIsLeft) {
  if (variable(GetParam().hooks).empty()) GTEST_SKIP() << GetParam().hooks << " is not set";
  const std::string& space = GetParam().name;
  ASSERT_NO_FATAL_FAILURE(prepare(space));
  const Background berth(
      {"berth", "run", "--components=pools", "--metrics-addr=0", "--health-probe-addr=0", "--job-webhook-addr=0",
       "--dashboard-addr=0", "--history-addr=0", "--insecure-registries=localhost"},
      scratch(space + ".log", ""));
  EVENTUALLY(figure("scaleSets.linux.advertised") == 1);
  ASSERT_NO_FATAL_FAILURE(fill_node(space));
  const Words others = pods("berth.dev/pool=neighbour", "Running", space);

  kube::Client client(kube::load_config({}).value());
  std::map<model::Role, model::Pod> bound;
  const auto observe = [&](JsonView object, bool) {
    if (const model::Pod pod = model::decode_pod(object); !pod.node.empty()) bound[pod.role] = pod;
  };
  const kube::Watch watch(&client, {.resource = kube::pods, .space = space, .on_object = observe});
  queue_jobs(1, "/home/runner/container_job.sh");
  EVENTUALLY(figure("jobs.succeeded") + figure("jobs.failed") == 1);
  ASSERT_EQ(figure("jobs.succeeded"), 1)
      << run({"kubectl", "logs", "-n", space, bound[model::Role::runner].key.name}).text;

  for (const model::Role role : {model::Role::workflow, model::Role::step}) {
    EXPECT_EQ(bound[role].slot, bound[model::Role::runner].slot) << to_text(role);
    EXPECT_EQ(bound[role].pinned_to, "real") << to_text(role);
  }
  EXPECT_EQ(pods("berth.dev/pool=neighbour", "Running", space), others);
  EXPECT_THAT(must({"kubectl", "get", "events", "-n", space}),
              testing::Not(testing::ContainsRegex("Preempted|OutOf|Differs")));
  EVENTUALLY(pods("!berth.dev/role", "", space).empty() &&
             pods("berth.dev/role in (runner,workflow,step)", "", space).empty());
  EVENTUALLY(must({"kubectl", "get", "secrets,persistentvolumeclaims", "-n", space, "-o", "name"}) ==
             "secret/github\n");
  must({"kubectl", "delete", "runnerpools", "--all", "-n", space});
  must({"kubectl", "delete", "persistentvolume", space});
}

}  // namespace
}  // namespace berth::e2e
