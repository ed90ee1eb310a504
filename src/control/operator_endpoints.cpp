// What the operator serves over HTTP.

#include "base/text.hpp"
#include "control/operator.hpp"
#include "net/log.hpp"

namespace berth::control {
namespace {

constexpr std::size_t no_body = 1024;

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

Result<bool> Operator::listen(std::string_view purpose, const Endpoint& endpoint, std::size_t max_body,
                              net::Handler handler) {
  auto server = serve_endpoint(purpose, endpoint, {.max_body = max_body, .max_connections = 256, .io_timeout = 30s},
                               std::move(handler));
  if (!server) return fail(server.error());
  if (!*server) return false;
  servers_.push_back(std::move(*server));
  return true;
}

Result<> Operator::serve() {
  return listen("health", options_.health, no_body, std::bind_front(&Operator::answer_probe, this))
      .and_then([this](bool) {
        return listen("metrics", options_.metrics, no_body, std::bind_front(&Operator::answer_scrape, this));
      })
      .and_then([this](bool) {
        return listen("job-webhook", options_.job_webhook, JobWebhook::max_body_bytes,
                      std::bind_front(&Operator::answer_delivery, this));
      })
      .transform([this](bool served) { demand_.webhook_served = served; });
}

net::Task<net::Response> Operator::answer_probe(net::ServerRequest request) {
  co_return probe_response(request, view().stale.or_else(options_.companion.problem));
}

net::Task<net::Response> Operator::answer_scrape(net::ServerRequest request) {
  co_return scrape_response(request, [this] {
    for (const auto& [key, pool] : pools_) pool->measure();
    return metrics_.render() + options_.companion.metrics();
  });
}

net::Task<net::Response> Operator::answer_delivery(net::ServerRequest request) {
  if (request.path != "/webhooks/github") co_return net::text_response(404, "try /webhooks/github\n");
  net::Response response = demand_.webhook.receive(request, net::now());
  metrics_.count_delivery(delivery_result(response.status));
  co_return response;
}

}  // namespace berth::control
