#include "tests/neighbours/beside.hpp"

#include <cstdlib>

#include "net/files.hpp"

namespace berth::neighbours {

void Beside::start(std::initializer_list<const char*> variables, const Words& switches) {
  for (const char* name : variables) {
    if (variable(name).empty()) GTEST_SKIP() << name << " is not set";
  }
  Words all = calm_github();
  all.append_range(switches);
  box.emplace(all);
  berth = start_berth(*box);
  add_node("full", 1, "{labels: {for: neighbour}, taints: ['for=neighbour:NoSchedule']}");
  add_pool("neighbour", R"({reserve: {spare: 2}, template: {spec: {nodeSelector: {for: neighbour},
    tolerations: [{key: for, operator: Exists}]}}})");
}

void Beside::TearDown() {
  if (!box) return;
  const Json report = box->control("/report");
  EXPECT_EQ(to_text(JsonView(report)["violations"].json()), "[]");
  EXPECT_EQ(to_text(JsonView(report)["failures"].json()), "[]");
  if (!HasFailure()) return;
  ::setenv("BENCH_KEEP_LOGS", "1", 1);
  say(to_text(report));
  say(output_of(
      {"kubectl", "--kubeconfig", box->file("kubeconfig"), "get", "runnerpools,pods,nodes", "-A", "-o", "wide"}));
}

void Beside::add_node(std::string_view name, int cpu, std::string_view more) {
  box->control("/nodes", merged({{"name", name}, {"cpu", cpu}, {"memory", "64Gi"}}, yaml(more)));
}

void Beside::add_pool(std::string_view name, std::string_view spec) {
  const Json usual = JsonObject{{"template", pod_template("runner", {{"cpu", "1"}, {"memory", "512Mi"}})}};
  apply_pool(*box, name, merged(usual, yaml(spec)));
}

void Beside::apply(std::string_view objects) {
  must(net::write_file(box->file("objects.yaml"), objects));
  box->kubectl({"apply", "--filename", box->file("objects.yaml")});
}

std::int64_t Beside::figure(std::string_view pointer) {
  const Json report = box->control("/report");
  boost::system::error_code error;
  const Json* found = report.find_pointer(pointer, error);
  return found != nullptr ? JsonView(*found).integer(-1) : -1;
}

Words Beside::nodes(std::string_view selector) {
  Words names;
  for (const JsonView node : box->list(kube::nodes, selector)) names.push_back(node["metadata"]["name"].string());
  std::erase(names, "full");
  return names;
}

void Beside::expect_all_succeed(int jobs, Duration limit) {
  await("the jobs to end", [&] { return box->jobs("succeeded") >= jobs || box->jobs("failed") > 0; }, limit);
  EXPECT_EQ(box->jobs("succeeded"), jobs);
  EXPECT_EQ(box->jobs("requeued"), 0);
}

}  // namespace berth::neighbours
