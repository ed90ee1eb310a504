// Admissions a second through the real `berth run`, held to one core, over TLS. docs/architectures.md has the method.
#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <future>

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "base/yaml.hpp"
#include "bench/admission/load.hpp"
#include "net/crypto.hpp"
#include "net/files.hpp"
#include "net/loop.hpp"
#include "net/server.hpp"

namespace berth::bench {
namespace {

constexpr int distinct_images = 200;
constexpr Duration registry_delay = 100ms;

/// A Deployment's pod as the API server sends it, with a pull secret and an affinity of its own.
constexpr std::string_view review_template = R"(
apiVersion: admission.k8s.io/v1
kind: AdmissionReview
request:
  uid: 705ab4f5-6393-11e8-b7cc-42010a800002
  kind: &kind {group: "", version: v1, kind: Pod}
  resource: &resource {group: "", version: v1, resource: pods}
  requestKind: *kind
  requestResource: *resource
  namespace: shop
  operation: CREATE
  dryRun: false
  userInfo:
    username: "system:serviceaccount:kube-system:replicaset-controller"
    groups: ["system:serviceaccounts", "system:serviceaccounts:kube-system", "system:authenticated"]
  options: {kind: CreateOptions, apiVersion: meta.k8s.io/v1}
  object:
    apiVersion: v1
    kind: Pod
    metadata:
      generateName: web-7d4b9c6f58-
      namespace: shop
      labels: {app: web, team: red, pod-template-hash: 7d4b9c6f58}
      annotations: {prometheus.io/scrape: "true"}
      ownerReferences:
        - {apiVersion: apps/v1, kind: ReplicaSet, name: web-7d4b9c6f58, uid: 0c1f, controller: true}
      managedFields:
        - manager: kube-controller-manager
          operation: Update
          fieldsType: FieldsV1
          fieldsV1:
            f:metadata: {f:generateName: {}, f:labels: {.: {}, f:app: {}, f:team: {}, f:pod-template-hash: {}}}
            f:spec:
              f:affinity: {.: {}, f:nodeAffinity: {.: {}, f:requiredDuringSchedulingIgnoredDuringExecution: {}}}
              f:containers:
                'k:{"name":"web"}': &fields
                  {.: {}, f:env: {.: {}, 'k:{"name":"PORT"}': {.: {}, f:name: {}, f:value: {}}}, f:image: {},
                   f:imagePullPolicy: {}, f:name: {}, f:ports: {.: {}}, f:terminationMessagePath: {},
                   f:resources: {.: {}, f:limits: {.: {}, f:memory: {}}, f:requests: {.: {}, f:cpu: {}, f:memory: {}}}}
                'k:{"name":"proxy"}': *fields
              f:initContainers: {'k:{"name":"migrate"}': *fields}
    spec:
      serviceAccountName: default
      imagePullSecrets: [{name: pull}]
      initContainers:
        - &container
          name: migrate
          env: [{name: PORT, value: "8080"}, {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          ports: [{containerPort: 8080, protocol: TCP}]
          resources: {requests: {cpu: 250m, memory: 256Mi}, limits: {memory: 256Mi}}
          volumeMounts: [{name: kube-api-access, readOnly: true, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}]
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
          imagePullPolicy: IfNotPresent
      containers: [{<<: *container, name: web}, {<<: *container, name: proxy}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [a, b]}]
      tolerations:
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
      volumes:
        - name: kube-api-access
          projected: {sources: [{serviceAccountToken: {expirationSeconds: 3607, path: token}}], defaultMode: 420}
      restartPolicy: Always
      terminationGracePeriodSeconds: 30
      dnsPolicy: ClusterFirst
      schedulerName: default-scheduler
)";

std::string review_of(const std::array<std::string, 3>& images) {
  static const Json blank = parse_yaml(review_template).value();
  Json review = blank;
  Json& spec = review.at_pointer("/request/object/spec");
  spec.set_at_pointer("/initContainers/0/image", images[0]);
  spec.set_at_pointer("/containers/0/image", images[1]);
  spec.set_at_pointer("/containers/1/image", images[2]);
  return to_text(review);
}

/// The registry and the API server. A warm webhook hardly asks either, so they need only answer and count.
class Upstream {
 public:
  [[nodiscard]] std::string host() const { return formatted("127.0.0.1:{}", server_->port()); }
  [[nodiscard]] int look_ups() const { return look_ups_; }

 private:
  net::Task<net::Response> answer(net::ServerRequest request) {
    if (request.query.contains("watch")) co_await net::sleep(1h);
    if (request.path.ends_with("/mutatingwebhookconfigurations")) {
      co_return net::json_response(
          200, parse_yaml(formatted("{{metadata: {{resourceVersion: '1'}}, items: [{{metadata: {{name: berth-arch}}, "
                                    "webhooks: [{{clientConfig: {{service: {{path: {}}}}}}}]}}]}}",
                                    keyed_path))
                   .value());
    }
    if (request.path.contains("/secrets/")) {
      const std::string config = formatted(R"({{"auths": {{"{}": {{"username": "a", "password": "b"}}}}}})", host());
      co_return net::json_response(200, {{"type", "kubernetes.io/dockerconfigjson"},
                                         {"data", JsonObject{{".dockerconfigjson", to_base64(config)}}}});
    }
    if (!request.path.ends_with("/manifests/1")) co_return net::Response{.body = "{}"};
    ++look_ups_;
    co_await net::sleep(registry_delay);
    JsonArray entries;
    for (const std::string_view architecture : {"amd64", "arm64"}) {
      entries.emplace_back(JsonObject{{"digest", "sha256:" + to_hex(sha256(architecture))},
                                      {"platform", JsonObject{{"os", "linux"}, {"architecture", architecture}}}});
    }
    co_return net::json_response(200, JsonObject{{"manifests", entries}});
  }

  int look_ups_ = 0;
  std::unique_ptr<net::HttpServer> server_ =
      net::HttpServer::listen({}, std::bind_front(&Upstream::answer, this)).value();
};

/// Holds the calling thread, and those that it starts, to the first of its cores or else to all the others.
void keep_to_cores(bool first) {
  cpu_set_t allowed;
  ::sched_getaffinity(0, sizeof allowed, &allowed);
  if (CPU_COUNT(&allowed) < 2) return;
  int core = 0;
  while (!CPU_ISSET(core, &allowed)) ++core;
  CPU_CLR(core, &allowed);
  if (first) {
    CPU_ZERO(&allowed);
    CPU_SET(core, &allowed);
  }
  ::sched_setaffinity(0, sizeof allowed, &allowed);
}

class Berth {
 public:
  explicit Berth(const std::string& upstream) {
    if (::mkdtemp(folder_.data()) == nullptr) return;
    const auto pair = net::issue_certificate({"127.0.0.1"}, net::wall_time() - 1h, net::wall_time() + 1h).value();
    const StringMap files{
        {"tls.crt", pair.certificate},
        {"tls.key", pair.key},
        {"config.json", "{}"},
        {"kubeconfig", formatted("current-context: it\ncontexts: [{{name: it, context: {{cluster: it}}}}]\n"
                                 "clusters: [{{name: it, cluster: {{server: 'http://{}'}}}}]",
                                 upstream)}};
    for (const auto& [name, text] : files) net::write_file(formatted("{}/{}", folder_, name), text).value();
    pid_ = ::fork();
    if (pid_ != 0) return;
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    keep_to_cores(true);
    if (::chdir(folder_.c_str()) == 0 && ::dup2(::creat("log", 0600), STDERR_FILENO) >= 0) {
      ::execlp("berth", "berth", "run", "--components=arch", "--kubeconfig=kubeconfig", "--cert-dir=.",
               "--docker-config=.", "--containerd-config=.", "--webhook-addr=127.0.0.1:0", "--metrics-addr=0",
               "--health-probe-addr=0", "--log-format=json", "--insecure-registries", upstream.c_str(), nullptr);
    }
    ::_exit(127);
  }
  Berth(const Berth&) = delete;
  Berth& operator=(const Berth&) = delete;
  ~Berth() {
    if (pid_ > 0 && ::kill(pid_, SIGTERM) == 0) ::waitpid(pid_, nullptr, 0);
    std::filesystem::remove_all(folder_);
  }

  net::Task<Result<std::uint16_t>> port() {
    std::string log;
    for (const Time deadline = net::now() + 30s; net::now() < deadline; co_await net::sleep(10ms)) {
      log = net::read_file(folder_ + "/log").value_or("");
      if (!log.contains(R"("starting")")) continue;
      co_await net::sleep(500ms);  // for it to read its registration
      for (const std::string& line : split(log, '\n')) {
        const Json entry = parse_json(line).value_or(Json());
        if (const auto port = JsonView(entry)["port"].optional_integer()) co_return static_cast<std::uint16_t>(*port);
      }
    }
    co_return fail("berth run did not start: " + log);
  }

  [[nodiscard]] Seconds cpu_time() const {
    clockid_t clock = 0;
    timespec used{};
    if (::clock_getcpuclockid(pid_, &clock) == 0) ::clock_gettime(clock, &used);
    return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
  }

  [[nodiscard]] double peak_mebibytes() const {
    const std::string status = net::read_file(formatted("/proc/{}/status", pid_)).value();
    return std::stod(status.substr(status.find("VmHWM:") + 6)) / 1024;
  }

 private:
  std::string folder_ = std::filesystem::temp_directory_path() / "berth-bench.XXXXXX";
  pid_t pid_ = 0;
};

/// Prints one row. The load has threads of its own, so that this loop can go on playing the upstream.
net::Task<Result<Timings>> measure(std::string name, Load load, const Berth* berth, const Upstream* upstream) {
  const Seconds cpu_before = berth->cpu_time();
  const int look_ups_before = upstream->look_ups();
  auto running = std::async(std::launch::async, [&load] { return send(load); });
  while (running.wait_for(0s) != std::future_status::ready) co_await net::sleep(20ms);
  auto timings = running.get();
  if (!timings) co_return timings;
  std::puts(formatted("{:<28} {:>7} {:>5} {:>8.0f} {:>7.2f} {:>7.2f} {:>7.2f} {:>7.0f} {:>8}", name, load.requests,
                      load.connections, load.requests / timings->elapsed.count(), timings->quantile(0.5).count() * 1e3,
                      timings->quantile(0.99).count() * 1e3, timings->quantile(1).count() * 1e3,
                      (berth->cpu_time() - cpu_before).count() * 1e6 / load.requests,
                      upstream->look_ups() - look_ups_before)
                .c_str());
  co_return timings;
}

void print_target(std::string_view target, bool met) {
  std::puts(formatted("{}: {}", met ? "met" : "MISSED", target).c_str());
}

net::Task<Result<>> run() {
  const Upstream upstream;
  Berth berth(upstream.host());
  keep_to_cores(false);
  const auto port = co_await berth.port();
  if (!port) co_return fail(port.error());

  const auto image = [&](int number) {
    return formatted("{}/shop/app{}:1", upstream.host(), number % distinct_images);
  };
  const std::string lone = upstream.host() + "/shop/lone:1";
  Load load{.port = *port,
            .bodies = {review_of({lone, lone, lone})},
            .expected = R"("patch":)",
            .connections = 100,
            .requests = 1000};
  std::puts(formatted("Admission over TLS on one core; reviews of {} bytes\n", load.bodies[0].size()).c_str());
  std::puts("                                pods conns    per s  p50 ms  p99 ms  max ms  CPU µs look-ups");
  const auto cold = co_await measure("cold, one image", load, &berth, &upstream);
  if (!cold) co_return fail(cold.error());
  const int cold_look_ups = upstream.look_ups();

  load.bodies.clear();
  for (int first = 0; first < distinct_images; ++first)
    load.bodies.push_back(review_of({image(first), image(first + 1), image(first + 2)}));
  load.connections = 8;
  const auto warming = co_await measure(formatted("warming, {} images", distinct_images), load, &berth, &upstream);
  if (!warming) co_return fail(warming.error());
  load.requests = 100'000;
  const auto flat_out = co_await measure("warm, as fast as it goes", load, &berth, &upstream);
  if (!flat_out) co_return fail(flat_out.error());
  load.requests = 50'000;
  load.rate = 5000;
  const auto paced = co_await measure("warm, 5,000 a second", load, &berth, &upstream);
  if (!paced) co_return fail(paced.error());

  std::puts(formatted("\npeak resident memory: {:.0f} MiB", berth.peak_mebibytes()).c_str());
  print_target("1,000 pods of one image cost one look-up", cold_look_ups == 1);
  print_target("at least 5,000 admissions a second",
               static_cast<double>(flat_out->latencies.size()) >= 5000 * flat_out->elapsed.count());
  print_target("p99 under 5 ms, as fast as it goes", flat_out->quantile(0.99) < 5ms);
  print_target("p99 under 5 ms, at 5,000 a second", paced->quantile(0.99) < 5ms);
  co_return Result<>();
}

}  // namespace
}  // namespace berth::bench

int main() {
  const auto outcome = berth::net::run_until_done(berth::bench::run());
  if (!outcome) std::fprintf(stderr, "bench-admission: %s\n", outcome.error().c_str());
  return outcome ? 0 : 1;
}
