#include "bench/support/sandbox.hpp"

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include <unistd.h>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "net/files.hpp"
#include "net/process.hpp"

namespace berth::bench {
namespace {

constexpr std::string_view own_kubeconfig = R"(
current-context: it
contexts: [{{name: it, context: {{cluster: it, user: it}}}}]
clusters: [{{name: it, cluster: {{server: "{}", certificate-authority: ca.crt}}}}]
users: [{{name: it, user: {{client-certificate: client.crt, client-key: client.key}}}}]
)";

}  // namespace

Sandbox::Sandbox(const Words& switches)
    : folder_((std::filesystem::temp_directory_path() / "berth-bench.XXXXXX").string()) {
  if (::mkdtemp(folder_.data()) == nullptr) throw std::runtime_error("cannot create " + folder_);
  Words words{"berth-sandbox",
              "up",
              "--fleet",
              "--dir=" + folder_,
              formatted("--owner={}", ::getpid()),
              "--set=registration-limit=1000000"};
  for (const std::string& setting : switches) words.push_back("--set=" + setting);
  run_program(words);
  settings_ = must(parse_json(must(net::read_file(file("env.json")))));
  must(net::write_file(file("bench.kubeconfig"), formatted(own_kubeconfig, setting("apiServerUrl"))));
  cluster_ = std::make_unique<kube::Client>(must(kube::load_kubeconfig({file("bench.kubeconfig")}, "")));
  kubectl({"create", "namespace", "berth-system"});
  const JsonObject consent{{model::annotation::for_namespaces, pool_namespace},
                           {model::annotation::for_url, setting("githubUrl")}};
  for (const std::string_view space : {pool_namespace, std::string_view("berth-system")}) {
    apply(kube::secrets, {{"apiVersion", "v1"},
                          {"kind", "Secret"},
                          {"metadata", {{"name", "github"}, {"namespace", space}, {"annotations", consent}}},
                          {"data", JsonObject{{"github_token", to_base64(setting("githubToken"))}}}});
  }
}

Sandbox::~Sandbox() {
  std::ignore = net::run_until_done(net::run_command({.words = {"berth-sandbox", "down", "--dir", folder_}}));
  if (std::uncaught_exceptions() > 0 || !variable("BENCH_KEEP_LOGS").empty()) {
    say("The logs are in " + folder_);
    return;
  }
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

net::Task<Result<Json>> Sandbox::call(std::string path, Json body) {
  net::Request request{.url = setting("controlUrl") + path, .timeout = 2min};
  if (!body.is_null()) {
    request.method = "POST";
    request.body = berth::to_text(body);
  }
  const net::Reply reply = co_await http_.send(std::move(request));
  if (!reply) co_return fail(formatted("{}: {}", path, reply.error().message));
  if (!reply->ok()) co_return fail(formatted("{}: {}", path, reply->body));
  co_return parse_json(reply->body);
}

Json Sandbox::control(std::string_view path, const Json& body) {
  return must(net::run_until_done(call(std::string(path), body)));
}

net::Task<std::string> Sandbox::add_node(Json node) {
  const Result<Json> added = co_await call("/nodes", std::move(node));
  co_return added.error_or("");
}

void Sandbox::add_nodes(const JsonArray& nodes) {
  run_all(static_cast<int>(nodes.size()), 16, [&](int index) { return add_node(nodes[index]); });
}

void Sandbox::queue_jobs(std::string_view label, int count, Duration duration, const Json& more) {
  control("/jobs", merged({{"label", label}, {"count", count}, {"duration", format_duration(duration)}}, more));
}

std::int64_t Sandbox::jobs(std::string_view state) {
  const Json report = control("/report");
  return JsonView(report)["jobs"][state].integer();
}

void Sandbox::apply(kube::Resource resource, const Json& object) {
  const JsonView metadata = JsonView(object)["metadata"];
  const model::Key key{metadata["namespace"].string(pool_namespace), metadata["name"].string()};
  must(net::run_until_done(cluster_->apply(resource.object(key), object)));
}

JsonArray Sandbox::list(kube::Resource resource, std::string_view label_selector) {
  const std::string path = resource.collection("") + "?limit=500&labelSelector=" + percent_encode(label_selector);
  JsonArray items;
  for (std::string next = path; !next.empty();) {
    const Json page = must(net::run_until_done(cluster_->get(next)));
    for (const Json& item : JsonView(page)["items"].array()) items.push_back(item);
    const std::string_view token = JsonView(page)["metadata"]["continue"].view();
    next = token.empty() ? "" : formatted("{}&continue={}", path, percent_encode(token));
  }
  return items;
}

void Sandbox::kubectl(Words arguments) {
  arguments.insert(arguments.begin(),
                   {"kubectl", "--kubeconfig", file("bench.kubeconfig"), "--cache-dir", file("kubectl-cache")});
  run_program(std::move(arguments));
}

std::map<std::string, int> Sandbox::take_writes() {
  std::ifstream log(file("audit.log"));
  log.seekg(audit_read_);
  std::map<std::string, int> writes;
  // A line without its end is still being written.
  for (std::string line; std::getline(log, line) && !log.eof();) {
    audit_read_ += std::ssize(line) + 1;
    const Json parsed = must(parse_json(line));
    const JsonView entry(parsed);
    const std::string_view verb = entry["verb"].view();
    if (entry["user"]["username"].view() != "admin" || verb == "get" || verb == "list" || verb == "watch") continue;
    // The leader's lease is renewed by the clock, whatever the jobs do.
    if (entry["objectRef"]["resource"].view() == "leases") continue;
    const std::string_view part = entry["objectRef"]["subresource"].view();
    ++writes[formatted("{} {}{}{}", verb, entry["objectRef"]["resource"].view(), part.empty() ? "" : "/", part)];
  }
  return writes;
}

std::unique_ptr<Process> start_berth(Sandbox& sandbox, const Words& flags) {
  const std::string kubeconfig = "--kubeconfig=" + sandbox.file("kubeconfig");
  run_program({"berth", "install", kubeconfig});
  // The arch component would look the pools' images up.
  Words words{"berth", "run", kubeconfig, "--components=pools", "--leader-elect", "--registration-limit=0"};
  for (const std::string_view endpoint : {"metrics", "health-probe", "dashboard", "job-webhook", "history"})
    words.push_back(formatted("--{}-addr=127.0.0.1:0", endpoint));
  words.append_range(flags);
  return std::make_unique<Process>(words, sandbox.file("berth.log"));
}

void apply_pool(Sandbox& sandbox, std::string_view name, const Json& spec) {
  const JsonObject github{
      {"url", sandbox.setting("githubUrl")}, {"secretName", "github"}, {"secretNamespace", "berth-system"}};
  sandbox.apply(kube::runner_pools, {{"apiVersion", model::api_version},
                                     {"kind", "RunnerPool"},
                                     {"metadata", JsonObject{{"name", name}}},
                                     {"spec", merged(JsonObject{{"github", github}}, spec)}});
}

}  // namespace berth::bench
