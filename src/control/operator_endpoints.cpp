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

Result<bool> Operator::listen(std::string_view purpose, const Endpoint& endpoint, std::size_t max_body,
                              net::Handler handler) {
  if (endpoint.address == "0") return false;
  auto server = net::HttpServer::listen(
      {.address = endpoint.address, .max_body = max_body, .max_connections = 256, .io_timeout = 30s},
      std::move(handler));
  if (!server && endpoint.required) return fail(server.error());
  if (!server) {
    log::warning("not serving", {{"purpose", purpose}, {"error", server.error()}});
    return false;
  }
  log::info("serving", {{"purpose", purpose}, {"port", (*server)->port()}});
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
  // An answer at all shows that the loop runs. A restart would not cure a stale view.
  if (request.path == "/healthz") co_return net::text_response(200, "ok\n");
  if (request.path != "/readyz") co_return net::text_response(404, "try /healthz or /readyz\n");
  const auto stale = view().stale;
  co_return stale ? net::text_response(503, *stale + "\n") : net::text_response(200, "ok\n");
}

net::Task<net::Response> Operator::answer_scrape(net::ServerRequest request) {
  if (request.path != "/metrics") co_return net::text_response(404, "try /metrics\n");
  for (const auto& [key, pool] : pools_) pool->measure();
  co_return net::Response{.headers = {{"content-type", "text/plain; version=0.0.4; charset=utf-8"}},
                          .body = metrics_.render()};
}

net::Task<net::Response> Operator::answer_delivery(net::ServerRequest request) {
  if (request.path != "/webhooks/github") co_return net::text_response(404, "try /webhooks/github\n");
  net::Response response = demand_.webhook.receive(request, net::now());
  metrics_.count_delivery(delivery_result(response.status));
  co_return response;
}

}  // namespace berth::control
