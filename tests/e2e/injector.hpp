#pragma once

#include "net/server.hpp"
#include "tests/e2e/world.hpp"

namespace berth::e2e {

/// A mutating admission webhook for pods, on loopback. It answers while the test waits for anything.
class Injector {
 public:
  /// Edits the pod in place.
  using Mutation = std::function<void(JsonObject& pod, bool is_dry_run)>;

  explicit Injector(Mutation mutation);

  void set(Mutation mutation) { mutation_ = std::move(mutation); }
  /// The MutatingWebhookConfiguration that calls it.
  [[nodiscard]] std::string configuration(std::string_view name = "injector") const;

 private:
  net::Task<net::Response> answer(net::ServerRequest request);

  Mutation mutation_;
  std::string certificate_;
  std::unique_ptr<net::HttpServer> server_;
};

/// Appends a container that requests this much CPU, whether or not the pod has one of that name.
void append_sidecar(JsonObject& pod, std::string_view name, std::string_view cpu);

}  // namespace berth::e2e
