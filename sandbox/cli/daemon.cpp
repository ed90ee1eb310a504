#include "sandbox/cli/daemon.hpp"

#include "base/text.hpp"
#include "net/files.hpp"
#include "sandbox/cli/control_plane.hpp"
#include "sandbox/cli/world.hpp"
#include "sandbox/node/storage.hpp"
#include "sandbox/web/keys.hpp"

namespace berth::sandbox {
namespace {

constexpr Duration start_timeout = 2min;
constexpr Duration check_interval = 50ms;
constexpr std::size_t max_connections = 16'384;

/// Everything but the control plane.
class Services {
 public:
  Services(const UpOptions* options, ControlPlane* control_plane, std::string app_key, std::function<void()> shut_down)
      : options_(options),
        github_(std::move(app_key)),
        webhooks_(&github_.broker.settings(), control_plane->api().client),
        feed_(&github_.broker),
        proxy_{.settings = &github_.broker.settings()},
        cluster_(control_plane->api(), &github_),
        provisioner_(&cluster_.api()),
        machines_(&cluster_),
        world_{control_plane, &github_, &cluster_, &machines_, &webhooks_, &feed_, &proxy_, std::move(shut_down)} {
    github_.broker.configure(options->settings, net::now());
    github_.broker.on_job = [this](const Job& job) { webhooks_.announce(job); };
    if (!options->fleet) cluster_.start_heartbeats();
  }

  net::Task<Result<>> start() {
    const ApiReply installed = co_await provisioner_.install();
    if (!installed.ok()) co_return fail("cannot create the storage class: " + installed.message());
    const auto environment = listen();
    if (!environment) co_return fail(environment.error());
    co_return net::write_file(options_->dir + "/env.json", to_text(*environment) + "\n");
  }

 private:
  /// Gives the origin.
  Result<std::string> serve(const net::Handler& handler, const Identity& tls = {}) {
    auto server = net::HttpServer::listen(
        {.max_connections = max_connections, .io_timeout = 10min, .certificate = tls.certificate, .key = tls.key},
        handler);
    if (!server) return fail(server.error());
    return formatted("{}://127.0.0.1:{}", tls.key.empty() ? "http" : "https",
                     servers_.emplace_back(std::move(*server))->port());
  }

  /// Gives the content of env.json.
  Result<JsonObject> listen() {
    JsonObject environment;
    Identity tls;
    if (options_->github_tls) {
      const Identity authority = make_authority("sandbox-github");
      tls = make_identity(authority, "github", "sandbox");
      const std::string path = options_->dir + "/github-ca.crt";
      if (const auto written = net::write_file(path, authority.certificate); !written) return fail(written.error());
      environment["githubCa"] = path;
    }
    const net::Handler github = std::bind_front(&GitHub::handle, &github_);
    const net::Handler feed = std::bind_front(&Feed::handle, &feed_);
    const auto github_origin = serve(github, tls);
    const auto feed_origin = serve(feed);
    const auto proxy_origin = serve(std::bind_front(&Proxy::handle, &proxy_));
    const auto control_origin = serve(std::bind_front(handle_control, &world_));
    for (const auto* origin : {&github_origin, &feed_origin, &proxy_origin, &control_origin}) {
      if (!*origin) return fail(origin->error());
    }
    github_.origin = *github_origin;
    proxy_.sites = {{*github_origin, github}, {*feed_origin, feed}};

    environment["githubUrl"] = formatted("{}/{}", *github_origin, default_scope);
    environment["githubToken"] = github_.credentials.personal_token();
    environment["githubApp"] = JsonObject{{"id", std::to_string(Credentials::app_id)},
                                          {"clientId", Credentials::app_client_id},
                                          {"installationId", std::to_string(Credentials::installation_id)},
                                          {"privateKey", github_.credentials.app_key()}};
    environment["controlUrl"] = *control_origin;
    environment["proxyUrl"] = *proxy_origin;
    environment["feedUrl"] = formatted("{}{}", *feed_origin, Feed::path);
    environment["feedToken"] = feed_.token();
    environment["apiServerUrl"] = cluster_.api().server;
    return environment;
  }

  const UpOptions* options_;
  GitHub github_;
  Webhooks webhooks_;
  Feed feed_;
  Proxy proxy_;
  Cluster cluster_;
  Provisioner provisioner_;
  MachineProvider machines_;
  World world_;
  std::vector<std::unique_ptr<net::HttpServer>> servers_;
};

class Daemon {
 public:
  Daemon(const UpOptions* options, std::function<void()> on_ready)
      : options_(options), on_ready_(std::move(on_ready)), control_plane_(options->dir, &client_, options->fleet) {}

  net::Task<Result<>> run() {
    const auto owner_start = process_start_time(options_->owner);
    const Time deadline = net::now() + start_timeout;
    net::Scope scope;
    scope.spawn(end_on_signal());
    scope.spawn(start());
    while (!outcome_) {
      co_await net::sleep(check_interval);
      if (auto alive = control_plane_.check_alive(); !alive) co_return alive;
      if (options_->owner != 0 && (!owner_start || process_start_time(options_->owner) != owner_start)) {
        co_return fail("the owner ended");
      }
      if (!ready_ && net::now() > deadline) co_return fail("not ready within " + format_duration(start_timeout));
    }
    co_return *outcome_;
  }

 private:
  net::Task<> end_on_signal() {
    co_await net::termination_signal();
    outcome_ = ready_ ? Result<>() : fail("interrupted");
  }

  net::Task<> start() {
    Result<> started = control_plane_.launch();
    if (started) {
      // Finding the primes takes a while, which the API server needs anyway.
      std::string app_key = make_rsa_key();
      co_await control_plane_.finish_starting();
      services_.emplace(options_, &control_plane_, std::move(app_key), [this] { outcome_ = Result<>(); });
      started = co_await services_->start();
    }
    ready_ = started.has_value();
    if (ready_) {
      on_ready_();
    } else {
      outcome_ = started;
    }
  }

  const UpOptions* options_;
  std::function<void()> on_ready_;
  bool ready_ = false;
  std::optional<Result<>> outcome_;
  net::HttpClient client_;
  ControlPlane control_plane_;
  std::optional<Services> services_;
};

}  // namespace

Result<> run_daemon(const UpOptions& options, std::function<void()> on_ready) {
  Daemon daemon(&options, std::move(on_ready));
  return net::run_until_done(daemon.run());
}

}  // namespace berth::sandbox
