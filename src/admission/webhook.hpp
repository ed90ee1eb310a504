#pragma once

#include "admission/notices.hpp"
#include "admission/resolver.hpp"
#include "admission/review.hpp"
#include "net/server.hpp"

namespace berth::admission {

/// Answers the API server's AdmissionReviews.
class Webhook {
 public:
  /// An update holds two objects, each of up to 3 MiB.
  static constexpr std::size_t max_body_bytes = std::size_t{7} << 20U;

  /// `deadline` is how long a pod may wait for registries.
  Webhook(Reach reach, Duration deadline, Resolver* resolver, Notices* notices, registry::Metrics* metrics)
      : reach_(std::move(reach)), deadline_(deadline), resolver_(resolver), notices_(notices), metrics_(metrics) {}

  net::Task<net::Response> answer(net::ServerRequest request);

  /// Ends when no review is being answered, or after the deadline.
  net::Task<> drain();

 private:
  net::Task<net::Response> handle(net::ServerRequest request);
  net::Task<Json> admit(Review review, Duration patience);
  void report(const Review& review, const arch::ArchDecision& decision, bool patched);

  Reach reach_;
  Duration deadline_;
  Resolver* resolver_;
  Notices* notices_;
  registry::Metrics* metrics_;
  /// Each answer under way holds a copy.
  std::shared_ptr<bool> busy_ = std::make_shared<bool>();
};

/// How long to wait for registries, given the `timeout` that the API server puts in its request's query.
Duration patience_for(std::string_view timeout, Duration deadline);

}  // namespace berth::admission
