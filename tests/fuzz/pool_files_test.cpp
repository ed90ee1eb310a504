// Pool files, from their bytes to the pods and the ceiling, as `berth plan` and `berth render` read them.
#include <algorithm>
#include <filesystem>
#include <fstream>

#include <unistd.h>

#include "base/text.hpp"
#include "cli/input/object_check.hpp"
#include "cli/input/source_file.hpp"
#include "manifest/blueprint.hpp"
#include "net/files.hpp"
#include "plan/ceiling/sizing.hpp"
#include "tests/fuzz/fuzzer.hpp"

namespace berth::fuzz {
namespace {

constexpr std::string_view rarer_fields = R"(apiVersion: berth.dev/v1alpha1
kind: RunnerPool
metadata: {name: all, labels: {team: red}}
spec:
  github:
    url: https://git.example/acme/app
    secretName: github
    labels: [fast, "large"]
    proxy: {https: {url: "http://proxy.example:3128", secretName: proxy}, noProxy: [a.example]}
    caBundle: {configMapName: ca, runnerMountPath: /certs}
  containerMode: kubernetes
  template:
    spec:
      containers:
        - &main {name: runner, env: [{name: A, value: b}], resources: {limits: {cpu: 1, memory: 1Gi}}}
      volumes: [{name: work, emptyDir: {}}]
  workflowTemplate:
    spec:
      containers: [{<<: *main, name: job}]
  minRunners: 1
  maxRunners: 50
  reserve:
    spare: 2
    pendingTimeout: 5m
    schedules: [{days: [Mon], start: "08:00", end: "18:00", timeZone: UTC, spare: 9}]
  demand: {feed: {url: "https://feed.example/jobs", failureMultiplier: 3}, shard: {index: 0, count: 2}}
  sizing: {uniform: {nodes: 3, allocatable: {cpu: 16, memory: 64Gi}}, usablePercent: 80}
)";

model::DecodedSpec decode(JsonView object) {
  return object["kind"].view() == "WorkerPool" ? model::decode_worker_spec(object) : model::decode_pool_spec(object);
}

void check_accepted_pool(JsonView object) {
  const model::DecodedSpec decoded = decode(object);
  EXPECT_THAT(decoded.errors, testing::IsEmpty());
  const manifest::Owner owner{.key = {"ci", "pool"}, .has_workers = decoded.spec.workers.has_value()};
  const manifest::Blueprint blueprint = manifest::draw_blueprint(decoded.spec, owner, {});
  EXPECT_FALSE(JsonView(blueprint.runner)["spec"]["containers"].array().empty());
  EXPECT_GE(plan::size_pool(decoded.spec, blueprint.shape, {}, {}).ceiling.slots.value_or(0), 0);

  // The API server hands the pool back as JSON with its keys in another order, which must not replace any pod.
  const Json stored = parse_json(to_canonical_text(object.json())).value_or(object.json());
  const manifest::Blueprint again = manifest::draw_blueprint(decode(stored).spec, owner, {});
  EXPECT_EQ(again.revision, blueprint.revision);
  EXPECT_EQ(again.shape.id, blueprint.shape.id);
}

bool check_file(const std::string& path, const std::string& input) {
  std::ofstream(path, std::ios::binary) << input;
  const auto file = cli::SourceFile::read(path);
  if (!file) {
    EXPECT_THAT(file.error(), testing::ContainsRegex("^" + path + ":[0-9]+: .+"));
    EXPECT_TRUE(is_one_line(file.error())) << file.error();
    return false;
  }
  bool has_pool = false;
  for (std::size_t index = 0; index < file->documents().size(); ++index) {
    const JsonView object(file->documents()[index]);
    const std::string_view kind = object["kind"].view();
    const auto errors = cli::check_object(kind, object);
    for (const model::FieldError& error : errors) {
      EXPECT_TRUE(!error.path.empty() && !error.detail.empty() && is_one_line(error.path + error.detail))
          << error.path << ": " << error.detail;
      const int line = file->line_of(index, error.path);
      EXPECT_TRUE(line >= 1 && line <= std::ranges::count(input, '\n') + 1) << error.path << " on line " << line;
    }
    if (!errors.empty() || !kind.ends_with("Pool") || !object["apiVersion"].view().starts_with("berth.dev")) continue;
    check_accepted_pool(object);
    has_pool = true;
  }
  return has_pool;
}

TEST(Fuzz, PoolFiles) {
  std::vector samples{std::string(rarer_fields)};
  for (const char* name : {"burst", "docker", "gpu", "minimal", "workers"})
    samples.push_back(net::read_file(formatted("examples/{}.yaml", name)).value());
  const std::string path = std::filesystem::temp_directory_path() / formatted("berth-fuzz-{}", ::getpid());
  run({.samples = std::move(samples),
       .words = {"\n",     "  ",
                 "\t",     "- ",
                 ": ",     ",",
                 "[",      "]",
                 "{",      "}",
                 "\"",     "&a ",
                 "*a",     "*main",
                 "<<: ",   "\n---\n",
                 "|",      "? ",
                 "!!str ", "~",
                 "8Pi",    "1n",
                 "0s",     "2562047h",
                 "dind",   "kubernetes-novolume",
                 "runner"},
       .runs = 2000,
       .structured = true,
       .check = [&](const std::string& input, Random&) { return check_file(path, input); }});
  std::filesystem::remove(path);
}

}  // namespace
}  // namespace berth::fuzz
