#pragma once

#include "admission/rotation.hpp"
#include "kube/watch.hpp"

// The two ways in which the webhook gets its certificate.
namespace berth::admission {

/// Starts serving a pair, or says why it cannot.
using UseCertificate = std::function<Result<>(const net::KeyPair&)>;

/// tls.crt and tls.key, as cert-manager names them.
Result<net::KeyPair> read_certificate_folder(const std::string& folder);

/// Follows a folder that somebody else keeps current. Never ends.
net::Task<> follow_certificate_folder(std::string folder, UseCertificate use);

/// Issues and rotates a certificate for the hosts in the webhook configuration, keeps it in a Secret that replicas
/// share, and keeps the configuration's caBundle true and a caller's key in its paths. Every write names the version
/// that it read, so replicas need no leader.
class Issuer {
 public:
  static constexpr std::string_view secret_name = "berth-arch-tls";

  Issuer(kube::Client* client, std::string space, Duration lifetime, UseCertificate use);

  [[nodiscard]] bool registered() const { return !configuration_.is_null(); }
  /// What keeps it from its next step; empty if nothing does.
  [[nodiscard]] std::string problem() const;

 private:
  kube::WatchOptions following(kube::Resource resource, std::string space, std::string_view name, Json* object);
  net::Task<> run();
  /// Gives the time to wait before the next call, unless something changes.
  net::Task<std::expected<Duration, kube::Error>> reconcile();
  net::Task<kube::Answer> store(const Certificates& certificates);
  net::Task<kube::Answer> publish(std::string bundle);

  kube::Client* client_;
  std::string space_;
  Duration lifetime_;
  UseCertificate use_;
  Json configuration_;
  Json secret_;
  net::KeyPair served_;
  std::string error_;
  bool changed_ = false;
  net::Signal change_;
  kube::Watch configuration_watch_;
  kube::Watch secret_watch_;
  net::Scope scope_;
};

}  // namespace berth::admission
