// What the operator serves over HTTP.

#include <algorithm>

#include "base/text.hpp"
#include "control/operator.hpp"
#include "net/log.hpp"

namespace berth::control {
namespace {

constexpr std::size_t no_body = 1024;
/// One pool that cannot start holds up the others' deliveries no longer than this.
constexpr Duration set_up_patience = 15s;

std::string_view delivery_result(int status) {
  if (status == 202) return "counted";
  if (status == 200) return "ignored";
  return status == 401 ? "bad_signature" : "malformed";
}

}  // namespace

Result<std::unique_ptr<net::HttpServer>> serve_endpoint(std::string_view purpose, const Endpoint& endpoint,
                                                        net::ServerOptions options, net::Handler handler) {
  if (endpoint.address == "0") return nullptr;
  options.address = endpoint.address;
  auto server = net::HttpServer::listen(std::move(options), std::move(handler));
  if (!server && !endpoint.required) {
    log::warning("not serving", {{"purpose", purpose}, {"error", server.error()}});
    return nullptr;
  }
  if (server) log::info("serving", {{"purpose", purpose}, {"port", (*server)->port()}});
  return server;
}

net::Response probe_response(const net::ServerRequest& request, const std::optional<std::string>& problem) {
  // An answer at all shows that the loop runs. A restart would not cure a stale view.
  if (request.path == "/healthz") return net::text_response(200, "ok\n");
  if (request.path != "/readyz") return net::text_response(404, "try /healthz or /readyz\n");
  return problem ? net::text_response(503, *problem + "\n") : net::text_response(200, "ok\n");
}

net::Response scrape_response(const net::ServerRequest& request, const std::function<std::string()>& render) {
  if (request.path != "/metrics") return net::text_response(404, "try /metrics\n");
  return {.headers = {{"content-type", "text/plain; version=0.0.4; charset=utf-8"}}, .body = render()};
}

Result<std::uint16_t> Operator::listen(std::string_view purpose, const Endpoint& endpoint, std::size_t max_body,
                                       net::Handler handler) {
  auto server = serve_endpoint(purpose, endpoint, {.max_body = max_body, .max_connections = 256, .io_timeout = 30s},
                               std::move(handler));
  if (!server) return fail(server.error());
  if (!*server) return 0;
  return servers_.emplace_back(std::move(*server))->port();
}

Result<> Operator::serve() {
  return listen("health", options_.health, no_body, std::bind_front(&Operator::answer_probe, this))
      .and_then([this](std::uint16_t) {
        return listen("metrics", options_.metrics, no_body, std::bind_front(&Operator::answer_scrape, this));
      })
      .and_then([this](std::uint16_t) {
        return listen("job-webhook", options_.job_webhook, JobWebhook::max_body_bytes,
                      std::bind_front(&Operator::answer_delivery, this));
      })
      .and_then([this](std::uint16_t port) {
        webhook_port_ = port;
        demand_.webhook_served = port != 0;
        const bool is_served_elsewhere = history::is_http_url(options_.history.location);
        return listen("history", is_served_elsewhere ? Endpoint{"0"} : options_.history.endpoint,
                      history::Desk::max_body_bytes, std::bind_front(&history::Desk::answer, &keeper_.desk()));
      })
      .transform([this](std::uint16_t port) { history_port_ = port; });
}

std::string Operator::url_of(std::uint16_t port, std::string_view path) const {
  const std::string& host = options_.election.host;
  return port == 0 ? "" : formatted("http://{}:{}{}", host.contains(':') ? "[" + host + "]" : host, port, path);
}

net::Task<net::Response> Operator::answer_probe(net::ServerRequest request) {
  const auto election_problem = [this] {
    return leadership_ && !leadership_->leads() ? leadership_->problem() : std::nullopt;
  };
  co_return probe_response(request, view().stale.or_else(election_problem).or_else(options_.companion.problem));
}

net::Task<net::Response> Operator::answer_scrape(net::ServerRequest request) {
  co_return scrape_response(request, [this] {
    for (const auto& [key, pool] : pools_) pool->measure();
    workers_.measure();
    return metrics_.render() + options_.companion.metrics();
  });
}

net::Task<net::Response> Operator::answer_delivery(net::ServerRequest request) {
  if (request.path != "/webhooks/github") co_return net::text_response(404, "try /webhooks/github\n");
  co_return co_await relay_.take(std::move(request));
}

std::optional<net::Response> Operator::count_delivery(const net::ServerRequest& request) {
  if (terminated_ || watches_.empty() || (leadership_ && !leadership_->leads())) return std::nullopt;
  // Until every pool has read its secret, a good signature could be taken for a bad one.
  const auto is_set_up = [](const auto& entry) { return !entry.second->awaits_webhook_secret(); };
  if (!takes_deliveries_ && view().consistent) {
    deliveries_due_at_ = std::min(deliveries_due_at_, net::now() + set_up_patience);
    takes_deliveries_ = net::now() >= deliveries_due_at_ || std::ranges::all_of(pools_, is_set_up);
  }
  if (!takes_deliveries_) return std::nullopt;
  net::Response response = demand_.webhook.receive(request, net::now());
  metrics_.count_delivery(delivery_result(response.status));
  if (response.status == 401 && net::now() >= next_signature_warning_) {
    log::warning("a workflow_job delivery's signature matches no pool's demand.webhook secret");
    next_signature_warning_ = net::now() + 1min;
  }
  return response;
}

}  // namespace berth::control
