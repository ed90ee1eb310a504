#include "tests/e2e/world.hpp"

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iostream>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/encoding.hpp"
#include "base/yaml.hpp"
#include "net/files.hpp"

namespace berth::e2e {
namespace {

net::Task<> pause_for(Duration delay) {
  co_await net::sleep(delay);
}

/// A child that a fault has ended will make no condition true.
bool has_crashed() {
  siginfo_t child{};
  const bool has_ended = ::waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0 && child.si_pid != 0;
  return has_ended && child.si_code != CLD_EXITED && (child.si_status == SIGSEGV || child.si_status == SIGABRT);
}

model::Key key_for(kube::Resource resource, std::string_view name) {
  const bool cluster_wide =
      resource.plural == "nodes" || resource.plural == "budgets" || resource.plural.starts_with("cluster");
  return {cluster_wide ? "" : "default", std::string(name)};
}

}  // namespace

bool eventually(const std::function<bool()>& condition) {
  for (const Time deadline = net::now() + patience; net::now() < deadline; net::run_until_done(pause_for(50ms))) {
    if (testing::Test::HasFatalFailure() || has_crashed()) return false;
    if (condition()) return true;
  }
  return false;
}

Json yaml(std::string_view text) {
  const auto parsed = parse_yaml(text);
  EXPECT_TRUE(parsed) << parsed.error() << " in " << text;
  return parsed.value_or(Json());
}

JsonView at(const Json& value, std::string_view path) {
  JsonView view(value);
  for (const std::string& key : split(path, '.')) {
    const auto index = parse_integer(key);
    view = index && *index < std::ssize(view.array()) ? JsonView(view.array()[*index]) : view[key];
  }
  return view;
}

Json merged(Json base, const Json& patch) {
  if (!base.is_object() || !patch.is_object()) return patch;
  for (const auto& [key, value] : patch.get_object()) base.get_object()[key] = merged(base.get_object()[key], value);
  return base;
}

net::CommandOutput run(Words words) {
  const auto output = net::run_until_done(
      net::run_command({.words = std::move(words), .timeout = patience, .errors = net::Errors::captured}));
  return output ? *output : net::CommandOutput{-1, output.error()};
}

JsonArray render_chart(const std::string& release, const Words& settings, const std::string& only,
                       const std::string& chart) {
  Words words{"helm", "template", release, chart, "--namespace=berth-system", "--kube-version=1.34.0"};
  for (const std::string& setting : settings) words.push_back("--set=" + setting);
  if (!only.empty()) words.insert(words.end(), {"--show-only", only});
  const auto rendered = run(std::move(words));
  EXPECT_EQ(rendered.exit_code, 0) << rendered.text;
  JsonArray objects;
  if (rendered.exit_code != 0) return objects;
  // Helm first remarks on the chart's links.
  for (const Json& object : parse_yaml_documents(rendered.text.substr(rendered.text.find("---\n"))).value()) {
    if (object.is_object()) objects.push_back(object);
  }
  return objects;
}

void World::start_sandbox(Words switches, bool github_tls) {
  dir_ = (std::filesystem::temp_directory_path() / "berth-e2e.XXXXXX").string();
  ASSERT_NE(::mkdtemp(dir_.data()), nullptr);
  Words words{"berth-sandbox", "up", "--dir", dir_, "--owner", std::to_string(::getpid()), "--set", "poll-timeout=1s"};
  for (std::string& setting : switches) words.insert(words.end(), {"--set", std::move(setting)});
  if (github_tls) words.emplace_back("--github-tls");
  const auto up = run(words);
  ASSERT_EQ(up.exit_code, 0) << up.text;
  env_ = parse_json(net::read_file(file("env.json")).value()).value();
  admin_ = std::make_unique<kube::Client>(kube::load_kubeconfig({file("kubeconfig")}, "").value());

  const auto installed = run({product.program, "install", "--kubeconfig", file("kubeconfig")});
  ASSERT_EQ(installed.exit_code, 0) << installed.text;
  const Json home{{"metadata", JsonObject{{"name", "berth-system"}}}};
  ASSERT_TRUE(net::run_until_done(admin_->create("/api/v1/namespaces", home)));
  use_chart_account("berth");
  put_secret("github", {{"github_token", setting("githubToken")}});
  share_secret("github", {{"github_token", setting("githubToken")}}, setting("githubUrl"));
}

void World::use_chart_account(const std::string& release, const Words& settings) {
  for (const Json& object : render_chart(release, settings, "templates/rbac.yaml", product.chart)) {
    const std::string plural = lowercase(at(object, "kind").view()) + "s";
    const kube::Resource resource{plural == "serviceaccounts" ? "/api/v1" : kube::roles.group_path, plural};
    const model::Key key{at(object, "metadata.namespace").string(), at(object, "metadata.name").string()};
    const auto created = net::run_until_done(admin_->apply(resource.object(key), object));
    ASSERT_TRUE(created) << created.error().message;
  }
  use_kubeconfig(formatted(
      "{{client-certificate: client.crt, client-key: client.key, as: 'system:serviceaccount:berth-system:{}'}}",
      release));
}

void World::use_kubeconfig(std::string_view user, std::string_view cluster) {
  Json config = yaml(
      "{current-context: it, contexts: [{name: it, context: {cluster: it, user: it}}], users: [{name: it}], clusters: "
      "[{name: it}]}");
  config.at("users").at(0).as_object()["user"] = yaml(user);
  config.at("clusters").at(0).as_object()["cluster"] =
      merged({{"server", setting("apiServerUrl")}, {"certificate-authority", "ca.crt"}}, yaml(cluster));
  ASSERT_TRUE(net::write_file(file("berth.kubeconfig"), to_text(config)));
}

void World::start_berth(Words flags) {
  if (HasFatalFailure()) return;
  Words words{product.program,
              "run",
              "--kubeconfig",
              file("berth.kubeconfig"),
              "--log-level=debug",
              "--log-format=json",
              "--metrics-addr=127.0.0.1:0",
              "--health-probe-addr=127.0.0.1:0",
              "--dashboard-addr=127.0.0.1:0",
              "--job-webhook-addr=127.0.0.1:0"};
  words.append_range(product.flags);
  words.append_range(flags);
  // Pools name public images, which a test must not look up unless it brings a registry of its own.
  const auto brings_registry = [](const std::string& flag) { return flag.starts_with("--insecure-registries"); };
  if (std::ranges::none_of(flags, brings_registry)) words.emplace_back("--components=pools");
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  log_start_ = berth_log().size();
  const int log = ::open(file("berth.log").c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  berth_ = ::fork();
  if (berth_ == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::dup2(log, STDOUT_FILENO);
    ::dup2(log, STDERR_FILENO);
    ::execvp(arguments[0], arguments.data());
    ::_exit(127);
  }
  ::close(log);
  EVENTUALLY(berth_log().substr(log_start_).contains(R"("msg":"starting")"));
}

void World::start(Words switches) {
  start_sandbox(std::move(switches));
  start_berth();
}

void World::signal_berth(int signal) const {
  if (berth_ > 0) ::kill(berth_, signal);
}

int World::stop_berth(int signal) {
  if (berth_ <= 0) return -1;
  int status = 0;
  ::kill(berth_, signal);
  ::waitpid(std::exchange(berth_, 0), &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void World::TearDown() {
  watch_.reset();
  if (admin_) {
    const Json final_report = report();
    EXPECT_EQ(to_text(at(final_report, "violations").json()), "[]");
    const std::string told = berth_log() + events() + to_text(list(kube::runner_pools));
    for (const Json& secret : list(kube::secrets)) {
      for (const std::string_view key :
           {"jitToken", "github_token", "github_app_private_key", "password", "token", "secret"}) {
        const std::string value = from_base64(at(secret, "data")[key].view()).value_or("");
        EXPECT_TRUE(value.empty() || !told.contains(value)) << key << " was given away";
      }
    }
    EXPECT_FALSE(told.contains("eyJ")) << "a JWT or a JIT config was given away";
    if (HasFailure()) {
      std::cout << to_text(final_report) << "\n"
                << kubectl({"get", "runnerpools,pods", "-A", "-o", "wide"}).text << events() << "The logs are in "
                << dir_ << "\n";
    }
  }
  if (berth_ > 0) {
    EXPECT_EQ(stop_berth(SIGTERM), 0);
  }
  if (dir_.empty()) return;
  EXPECT_EQ(run({"berth-sandbox", "down", "--dir", dir_}).exit_code, 0);
  if (!HasFailure()) std::filesystem::remove_all(dir_);
}

Json World::control(std::string_view path, std::string_view body) {
  const bool reads = body.empty();
  const auto reply = net::run_until_done(http_.send({.method = reads ? "GET" : "POST",
                                                     .url = setting("controlUrl") + std::string(path),
                                                     .headers = {{"content-type", "application/json"}},
                                                     .body = reads ? "" : to_text(yaml(body))}));
  EXPECT_TRUE(reply && reply->ok()) << path << ": " << (reply ? reply->body : reply.error().message);
  return reply ? parse_json(reply->body).value_or(Json()) : Json();
}

void World::add_node(std::string_view name, int cpu, std::string_view more) {
  control("/nodes", to_text(merged({{"name", name}, {"cpu", std::to_string(cpu)}, {"memory", "2000Gi"}}, yaml(more))));
}

void World::queue_jobs(std::string_view label, int count, std::string_view duration, std::string_view more) {
  control("/jobs", to_text(merged({{"label", label}, {"count", count}, {"duration", duration}}, yaml(more))));
}

Json World::report() {
  return control("/report", "");
}

std::int64_t World::figure(std::string_view path) {
  const Json current = report();
  return at(current, path).integer(-1);
}

void World::let_polls_pass(std::string_view pool, int count) {
  const std::string polls = formatted("scaleSets.{}.polls", pool);
  const std::int64_t before = std::max<std::int64_t>(figure(polls), 0);
  EVENTUALLY(figure(polls) >= before + count);
}

void World::expect_all_succeed(int jobs) {
  EVENTUALLY(figure("jobs.succeeded") >= jobs || figure("jobs.failed") > 0 || figure("jobs.requeued") > 0);
  EXPECT_EQ(figure("jobs.succeeded"), jobs);
  EXPECT_EQ(figure("jobs.failed"), 0);
  EXPECT_EQ(figure("jobs.requeued"), 0);
  EXPECT_EQ(figure("kubelet.rejectedPods"), 0);
}

void World::expect_nothing_left(std::string_view pool) {
  EVENTUALLY(list(kube::pods, formatted("berth.dev/pool={},berth.dev/role in (runner,workflow,step)", pool)).empty());
  EVENTUALLY(list(kube::secrets, formatted("berth.dev/pool={}", pool)).empty());
  EVENTUALLY(figure(formatted("scaleSets.{}.registeredRunners", pool)) <= 0);
}

net::CommandOutput World::kubectl(Words arguments) {
  arguments.insert(arguments.begin(),
                   {"kubectl", "--kubeconfig", file("kubeconfig"), "--cache-dir", file("kubectl-cache")});
  return run(std::move(arguments));
}

net::CommandOutput World::try_apply(const Json& object, Words flags) {
  EXPECT_TRUE(net::write_file(file("object.json"), to_text(object)));
  flags.insert(flags.begin(), {"apply", "-f", file("object.json")});
  return kubectl(std::move(flags));
}

void World::apply(std::string_view object) {
  const auto applied = try_apply(yaml(object));
  ASSERT_EQ(applied.exit_code, 0) << applied.text;
}

Json World::pool_object(std::string_view name, std::string_view spec) {
  const Json given = yaml(spec);
  keeps_secrets_apart_ |= at(given, "containerMode").view().starts_with("kubernetes");
  JsonObject access{{"url", setting("githubUrl")}, {"secretName", "github"}};
  if (keeps_secrets_apart_) access["secretNamespace"] = "berth-system";
  const Json github = JsonObject{{"github", access}};
  return {{"apiVersion", model::api_version},
          {"kind", "RunnerPool"},
          {"metadata", JsonObject{{"name", name}}},
          {"spec", merged(github, given)}};
}

void World::apply_pool(std::string_view name, std::string_view spec) {
  const auto applied = net::run_until_done(
      admin_->apply(kube::runner_pools.object({"default", std::string(name)}), pool_object(name, spec)));
  ASSERT_TRUE(applied) << applied.error().message;
}

void World::apply_pool(std::string_view name, int cpu, std::string_view spec) {
  const Json sized = yaml(
      formatted("template: {{spec: {{containers: [{{name: runner, resources: {{requests: {{cpu: {}}}}}}}]}}}}", cpu));
  apply_pool(name, to_text(merged(sized, yaml(spec))));
}

void World::put_secret(std::string_view name, const StringMap& data) {
  JsonObject encoded;
  for (const auto& [key, value] : data) encoded[key] = to_base64(value);
  const Json secret{
      {"apiVersion", "v1"}, {"kind", "Secret"}, {"metadata", JsonObject{{"name", name}}}, {"data", encoded}};
  ASSERT_TRUE(net::run_until_done(admin_->apply(kube::secrets.object(key_for(kube::secrets, name)), secret)));
}

void World::share_secret(std::string_view name, const StringMap& data, std::string_view urls) {
  const JsonObject consent{{"berth.dev/for-namespaces", "default"}, {"berth.dev/for-url", urls}};
  JsonObject encoded;
  for (const auto& [key, value] : data) encoded[key] = to_base64(value);
  const Json secret{{"apiVersion", "v1"},
                    {"kind", "Secret"},
                    {"metadata", {{"name", name}, {"annotations", consent}}},
                    {"data", encoded}};
  ASSERT_TRUE(net::run_until_done(admin_->apply(kube::secrets.object({"berth-system", std::string(name)}), secret)));
}

void World::patch(kube::Resource resource, std::string_view name, std::string_view merge_patch) {
  const auto patched =
      net::run_until_done(admin_->merge_patch(resource.object(key_for(resource, name)), yaml(merge_patch)));
  ASSERT_TRUE(patched) << patched.error().message;
}

void World::remove(kube::Resource resource, std::string_view name) {
  const auto removed = net::run_until_done(admin_->remove(resource.object(key_for(resource, name)), {}));
  ASSERT_TRUE(removed) << removed.error().message;
}

Json World::get(kube::Resource resource, std::string_view name) {
  const auto answer = net::run_until_done(admin_->get(resource.object(key_for(resource, name))));
  EXPECT_TRUE(answer || answer.error().not_found());
  return answer.value_or(Json());
}

JsonArray World::list(kube::Resource resource, std::string_view label_selector) {
  const auto answer =
      net::run_until_done(admin_->get(resource.collection("") + "?labelSelector=" + percent_encode(label_selector)));
  EXPECT_TRUE(answer) << answer.error().message;
  return answer ? at(*answer, "items").array() : JsonArray();
}

JsonArray World::pods(std::string_view pool, std::string_view role) {
  return list(kube::pods, formatted("berth.dev/pool={},berth.dev/role={}", pool, role));
}

std::vector<model::Pod> World::decoded(std::string_view pool, std::string_view role) {
  std::vector<model::Pod> all;
  for (const Json& object : pods(pool, role)) all.push_back(model::decode_pod(object));
  return all;
}

Words World::names(const JsonArray& objects) {
  Words all;
  for (const Json& object : objects) all.push_back(at(object, "metadata.name").string());
  return all;
}

std::int64_t World::status(std::string_view pool, std::string_view path, kube::Resource kind) {
  const Json object = get(kind, pool);
  return at(object, formatted("status.{}", path)).integer(-1);
}

std::string World::condition(std::string_view pool, std::string_view type, kube::Resource kind) {
  const Json object = get(kind, pool);
  const JsonView found = at(object, "status.conditions").find("type", type);
  return found ? formatted("{} {}: {}", found["status"].view(), found["reason"].view(), found["message"].view()) : "";
}

std::string World::events() {
  std::string lines;
  for (const Json& event : list(kube::events)) {
    if (at(event, "involvedObject.kind").view().ends_with("Pool"))
      lines += formatted("{}: {}\n", at(event, "reason").view(), at(event, "message").view());
  }
  return lines;
}

void World::expect_event(const testing::Matcher<std::string>& matcher) {
  eventually([&] { return matcher.Matches(events()); });
  EXPECT_THAT(events(), matcher);
}

void World::observe_pods(std::function<void(JsonView)> on_pod) {
  watch_ = std::make_unique<kube::Watch>(
      admin_.get(), kube::WatchOptions{.resource = kube::pods,
                                       .page_size = 2,
                                       .on_object = [on_pod = std::move(on_pod)](JsonView pod, bool) { on_pod(pod); },
                                       .on_removal = [](const model::Key&) {},
                                       .on_health = [] {}});
  EVENTUALLY(watch_->consistent());
}

std::string World::berth_log() {
  return net::read_file(file("berth.log")).value_or("");
}

std::string World::url_of(std::string_view purpose) {
  for (const std::string& line : split(berth_log().substr(log_start_), '\n')) {
    const Json entry = parse_json(line).value_or(Json());
    if (at(entry, "purpose").view() == purpose) return formatted("http://127.0.0.1:{}", at(entry, "port").integer());
  }
  ADD_FAILURE() << "Berth does not serve " << purpose;
  return {};
}

net::Response World::request(std::string_view purpose, net::Request request) {
  request.url = url_of(purpose) + request.url;
  return net::run_until_done(http_.send(std::move(request))).value_or(net::Response{.status = 0});
}

double World::metric(std::string_view name, std::string_view label) {
  std::optional<double> sum;
  for (const std::string& line : split(request("metrics", {.url = "/metrics"}).body, '\n')) {
    if (line.substr(0, line.find_first_of("{ ")) == name && line.contains(label))
      sum = sum.value_or(0) + std::stod(line.substr(line.rfind(' ')));
  }
  return sum.value_or(-1);
}

}  // namespace berth::e2e
