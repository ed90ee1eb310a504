#pragma once

#include "admission/callers.hpp"
#include "admission/certificates.hpp"
#include "admission/evictor.hpp"
#include "admission/webhook.hpp"
#include "cli/arch/flags.hpp"
#include "control/options.hpp"

namespace berth::cli {

struct ArchComponentOptions {
  ArchSettings settings;
  admission::Reach reach;
  control::Endpoint webhook;
  Duration deadline = 3s;
  /// Empty: Berth issues its own certificate.
  std::string certificate_folder;
  Duration certificate_lifetime = std::chrono::days(90);
  bool evict = false;
};

/// The part of `berth run` that is about architectures: the resolver, the webhook and eviction.
class ArchComponent {
 public:
  ArchComponent(ArchComponentOptions options, kube::Config cluster);

  Result<> start();
  /// Serves the probes and metrics itself, until SIGINT or SIGTERM.
  net::Task<Result<>> run_alone(control::Endpoint health, control::Endpoint metrics);
  /// Lets the operator serve them, and hands it the resolver.
  void accompany(control::Options& options);
  net::Task<> drain() { return webhook_.drain(); }

 private:
  Result<> use_certificate(const net::KeyPair& pair);
  [[nodiscard]] std::optional<std::string> problem() const;
  net::Task<net::Response> answer_probe(net::ServerRequest request);
  net::Task<net::Response> answer_scrape(net::ServerRequest request);

  ArchComponentOptions options_;
  kube::Client client_;
  registry::Metrics metrics_;
  admission::Resolver resolver_;
  admission::Notices notices_;
  admission::Webhook webhook_;
  std::optional<admission::Callers> callers_;
  std::unique_ptr<net::HttpServer> server_;
  std::optional<Time> certificate_expiry_;
  std::unique_ptr<admission::Issuer> issuer_;
  std::unique_ptr<admission::Evictor> evictor_;
  net::Scope scope_;
};

}  // namespace berth::cli
