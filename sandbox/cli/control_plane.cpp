#include "sandbox/cli/control_plane.hpp"

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "net/files.hpp"
#include "sandbox/web/keys.hpp"

namespace berth::sandbox {
namespace {

constexpr std::string_view audit_policy = R"(apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: Metadata, users: [sandbox-scheduler], verbs: [delete]}
  - {level: None, userGroups: [sandbox]}
  - {level: None, users: ["system:apiserver"]}
  - {level: Metadata}
)";

constexpr std::string_view controllers =
    "clusterrole-aggregation-controller,daemonset-controller,deployment-controller,disruption-controller,"
    "ephemeral-volume-controller,garbage-collector-controller,job-controller,namespace-controller,"
    "persistentvolume-binder-controller,persistentvolume-protection-controller,"
    "persistentvolumeclaim-protection-controller,pod-garbage-collector-controller,replicaset-controller,"
    "resourceclaim-controller,resourcequota-controller,serviceaccount-controller,statefulset-controller,taint-eviction-"
    "controller,"
    "ttl-after-finished-controller";

std::string kubeconfig(const std::string& server, const std::string& ca, const std::string& token) {
  return formatted(R"(apiVersion: v1
kind: Config
current-context: sandbox
clusters:
  - name: sandbox
    cluster:
      server: {}
      certificate-authority-data: {}
users:
  - name: sandbox
    user:
      token: "{}"
contexts:
  - name: sandbox
    context:
      cluster: sandbox
      user: sandbox
)",
                   server, to_base64(ca), token);
}

}  // namespace

ControlPlane::ControlPlane(std::string dir, net::HttpClient* client, bool fleet)
    : dir_(std::move(dir)),
      fleet_(fleet),
      api_{.client = client, .server = formatted("https://127.0.0.1:{}", api_port_.number()), .token = random_token()} {
}

std::string ControlPlane::file(std::string_view name) const {
  return formatted("{}/{}", dir_, name);
}

Result<> ControlPlane::write_files() {
  const Identity authority = make_authority("sandbox-cluster");
  const Identity server = make_identity(authority, "kube-apiserver", "sandbox");
  const Identity client = make_identity(authority, "certified-admin", "system:masters");
  api_.transport = std::make_shared<const net::Transport>(net::Transport{.ca = authority.certificate, .proxy = ""});

  const std::string admin = random_token();
  std::string tokens =
      formatted("{},admin,admin,system:masters\n{},sandbox,sandbox,\"system:masters,sandbox\"\n", admin, api_.token);
  StringMap files{{"kubeconfig", kubeconfig(api_.server, authority.certificate, admin)},
                  {"ca.crt", authority.certificate},
                  {"client.crt", client.certificate},
                  {"client.key", client.key},
                  {"sandbox-state/server.crt", server.certificate},
                  {"sandbox-state/server.key", server.key},
                  {"sandbox-state/service-accounts.key", make_ec_key()},
                  {"sandbox-state/audit-policy.yaml", std::string(audit_policy)},
                  {"audit.log", ""}};
  for (const std::string_view component : {"scheduler", "controller-manager"}) {
    const std::string token = random_token();
    tokens += formatted("{0},sandbox-{1},sandbox-{1},\"system:masters,sandbox\"\n", token, component);
    files[formatted("sandbox-state/kube-{}.kubeconfig", component)] =
        kubeconfig(api_.server, authority.certificate, token);
  }
  files["sandbox-state/tokens.csv"] = tokens;
  for (const auto& [name, content] : files) {
    if (auto written = net::write_file(file(name), content); !written) return written;
  }
  return {};
}

void ControlPlane::start(std::vector<std::string> words) {
  children_.emplace_front(words, file(words[0] + ".log"));
}

std::string ControlPlane::etcd_url() const {
  return formatted("http://127.0.0.1:{}", etcd_port_.number());
}

Result<> ControlPlane::launch() {
  for (const char* program : {"etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager"}) {
    if (!is_on_path(program)) return fail(formatted("{} is not on PATH; run this through ./dev exec", program));
  }
  if (auto written = write_files(); !written) return written;

  const std::string etcd = etcd_url();
  const std::string peer = formatted("http://127.0.0.1:{}", etcd_peer_port_.number());
  start({"etcd", "--data-dir=" + file("sandbox-state/etcd"), "--listen-client-urls=" + etcd,
         "--advertise-client-urls=" + etcd, "--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer,
         "--initial-cluster=default=" + peer, "--unsafe-no-fsync", "--heartbeat-interval=10", "--election-timeout=50"});
  return start_api_server();
}

Result<> ControlPlane::start_api_server() {
  if (api_server_) return fail("the API server is running");
  const std::vector<std::string> words{
      "kube-apiserver", "--etcd-servers=" + etcd_url(), "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
      formatted("--secure-port={}", api_port_.number()), "--endpoint-reconciler-type=none",
      "--service-cluster-ip-range=10.96.0.0/24", "--tls-cert-file=" + file("sandbox-state/server.crt"),
      "--tls-private-key-file=" + file("sandbox-state/server.key"), "--client-ca-file=" + file("ca.crt"),
      "--token-auth-file=" + file("sandbox-state/tokens.csv"), "--authorization-mode=RBAC",
      "--service-account-key-file=" + file("sandbox-state/service-accounts.key"),
      "--service-account-signing-key-file=" + file("sandbox-state/service-accounts.key"),
      "--service-account-issuer=https://kubernetes.default.svc", "--allow-privileged",
      // A simulated node is born Ready, so it need not wait for a controller to lift the not-ready taint.
      "--disable-admission-plugins=TaintNodesByCondition",
      "--audit-policy-file=" + file("sandbox-state/audit-policy.yaml"), "--audit-log-path=" + file("audit.log"),
      "--audit-log-maxsize=10000"};
  api_server_.emplace(words, file("kube-apiserver.log"));
  return {};
}

Result<> ControlPlane::kill_api_server() {
  if (!api_server_) return fail("the API server is not running");
  api_server_.reset();
  return {};
}

/// Gives etcd's current revision.
net::Task<Result<std::int64_t>> ControlPlane::ask_etcd(std::string path, Json body) {
  const net::Request request{.method = "POST", .url = etcd_url() + path, .body = to_text(body)};
  const net::Reply reply = co_await api_.client->send(request);
  if (!reply) co_return fail("etcd: " + reply.error().message);
  const Json answer = parse_json(reply->body).value_or(Json());
  const auto revision = parse_integer(JsonView(answer)["header"]["revision"].scalar());
  if (!revision) co_return fail("etcd: " + printable(reply->body));
  co_return *revision;
}

net::Task<Result<std::int64_t>> ControlPlane::compact() {
  const auto revision = co_await ask_etcd("/v3/maintenance/status", JsonObject());
  if (!revision) co_return revision;
  const JsonObject order{{"revision", *revision}, {"physical", true}};
  const auto compacted = co_await ask_etcd("/v3/kv/compaction", order);
  co_return compacted ? revision : compacted;
}

net::Task<> ControlPlane::await_success(std::string path) {
  while (true) {
    const ApiReply reply = co_await api_.send("GET", path);
    if (reply.ok()) co_return;
    co_await net::sleep(25ms);
  }
}

net::Task<> ControlPlane::finish_starting() {
  co_await await_success("/readyz");
  const auto component = [&](const std::string& name) -> std::vector<std::string> {
    return {name,
            "--kubeconfig=" + file(formatted("sandbox-state/{}.kubeconfig", name)),
            "--leader-elect=false",
            "--secure-port=0",
            formatted("--kube-api-qps={}", fleet_ ? 20'000 : 2000),
            formatted("--kube-api-burst={}", fleet_ ? 40'000 : 4000)};
  };
  std::vector<std::string> manager = component("kube-controller-manager");
  manager.push_back(formatted("--controllers={}{}", controllers, fleet_ ? "" : ",node-lifecycle-controller"));
  manager.emplace_back("--node-monitor-period=1s");
  start(std::move(manager));
  start(component("kube-scheduler"));
  co_await await_success(core_path("default", "serviceaccounts", "default"));
}

Result<> ControlPlane::check_alive() {
  for (Child& child : children_) {
    if (auto alive = child.check_alive(); !alive) return alive;
  }
  return api_server_ ? api_server_->check_alive() : Result<>();
}

}  // namespace berth::sandbox
