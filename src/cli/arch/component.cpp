#include "cli/arch/component.hpp"

#include "admission/eviction_guard.hpp"
#include "base/text.hpp"
#include "base/version.hpp"
#include "net/log.hpp"

namespace berth::cli {
namespace {

constexpr registry::Metric expiry{"berth_arch_certificate_expiry_timestamp_seconds",
                                  "When the certificate that the webhook serves expires."};

/// Longer than the 90 s for which Go keeps an idle connection, so that the API server is the one to close it.
constexpr Duration idle_limit = 2min;

}  // namespace

ArchComponent::ArchComponent(ArchComponentOptions options, kube::Config cluster)
    : options_(std::move(options)),
      client_(std::move(cluster)),
      resolver_(options_.settings.policy, std::move(options_.settings.catalog), &client_, &metrics_),
      notices_(&client_),
      webhook_(options_.reach, options_.deadline, &resolver_, &notices_, &metrics_) {}

Result<> ArchComponent::start() {
  const net::ServerOptions limits{.max_body = admission::Webhook::max_body_bytes,
                                  .max_connections = 2048,
                                  .io_timeout = idle_limit,
                                  .tls = true,
                                  .admits = [this](std::string_view path) { return callers_->admits(path); }};
  auto server = control::serve_endpoint("arch-webhook", options_.webhook, limits, [this](net::ServerRequest request) {
    request.path = std::string(admission::without_caller_key(request.path));
    const bool is_eviction = request.path.ends_with(admission::eviction_path);
    return is_eviction ? admission::guard_eviction(&client_, std::move(request)) : webhook_.answer(std::move(request));
  });
  if (!server) return fail(server.error());
  server_ = std::move(*server);
  if (server_) callers_.emplace(&client_);
  const admission::UseCertificate use = std::bind_front(&ArchComponent::use_certificate, this);
  if (server_ && options_.certificate_folder.empty()) {
    issuer_ =
        std::make_unique<admission::Issuer>(&client_, options_.reach.own_namespace, options_.certificate_lifetime, use);
  } else if (server_) {
    scope_.spawn(net::keep_running(
        [this, use] { return admission::follow_certificate_folder(options_.certificate_folder, use); }));
  }
  if (options_.evict)
    evictor_ = std::make_unique<admission::Evictor>(options_.reach, &client_, &resolver_, &notices_, &metrics_);
  return {};
}

net::Task<Result<>> ArchComponent::run_alone(control::Endpoint health, control::Endpoint metrics) {
  const net::ServerOptions limits{.max_body = 1024, .max_connections = 256, .io_timeout = 30s};
  const auto probes =
      control::serve_endpoint("health", health, limits, std::bind_front(&ArchComponent::answer_probe, this));
  if (!probes) co_return fail(probes.error());
  const auto scrapes =
      control::serve_endpoint("metrics", metrics, limits, std::bind_front(&ArchComponent::answer_scrape, this));
  if (!scrapes) co_return fail(scrapes.error());
  log::info("starting", {{"version", version()}, {"server", client_.server()}, {"components", "arch"}});
  co_await net::termination_signal();
  log::info("stopping");
  co_return Result<>();
}

void ArchComponent::accompany(control::Options& options) {
  options.architectures = &resolver_;
  options.companion.metrics = [this] { return metrics_.render(); };
  // The pools are ready without a webhook that nobody has registered.
  options.companion.problem = [this] { return issuer_ && !issuer_->registered() ? std::nullopt : problem(); };
}

Result<> ArchComponent::use_certificate(const net::KeyPair& pair) {
  const auto validity = net::certificate_validity(pair.certificate);
  if (!validity) return fail("the certificate is " + validity.error());
  if (auto used = server_->set_certificate(pair.certificate, pair.key); !used) return used;
  certificate_expiry_ = validity->not_after;
  metrics_.set(expiry, {}, std::chrono::duration<double>(validity->not_after.time_since_epoch()).count());
  log::info("serving a certificate", {{"expires", format_time(validity->not_after)}});
  return {};
}

std::optional<std::string> ArchComponent::problem() const {
  if (!server_) return std::nullopt;
  if (certificate_expiry_ && net::wall_time() < *certificate_expiry_) return callers_->problem();
  const std::string cause = issuer_ ? issuer_->problem() : "";
  return formatted("the webhook has no valid certificate{}{}", cause.empty() ? "" : ": ", cause);
}

net::Task<net::Response> ArchComponent::answer_probe(net::ServerRequest request) {
  co_return control::probe_response(request, problem());
}

net::Task<net::Response> ArchComponent::answer_scrape(net::ServerRequest request) {
  co_return control::scrape_response(request, [this] { return metrics_.render(); });
}

}  // namespace berth::cli
