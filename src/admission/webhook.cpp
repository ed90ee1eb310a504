#include "admission/webhook.hpp"

#include <algorithm>

#include <boost/json/monotonic_resource.hpp>

#include "base/text.hpp"
#include "net/log.hpp"

namespace berth::admission {
namespace {

using registry::Metric;
using Outcome = arch::ArchDecision::Outcome;

constexpr Metric requests{"noe_webhook__count", "Requests to the webhook."};
constexpr Metric durations{"noe_webhook__duration_seconds", "How long they took."};
constexpr Metric skips{"noe_hook_update_skip_total", "Objects whose architecture was left alone."};
constexpr Metric injections{"noe_hook_arch_selector_injected_total", "Objects that were pinned or restricted."};
constexpr Metric label_matches{"noe_hook_node_match_injections_total", "Labels copied to a node selector."};
constexpr Metric registry_errors{"noe_hook_registry_errors_total", "Images of admitted objects that were not known."};
constexpr Metric unmet_preferences{"noe_hook_preferred_architecture_not_available_total",
                                   "Objects with an image that lacks the preferred architecture."};
constexpr Metric denials{"berth_arch_denials_total", "Objects whose images have no architecture in common."};

}  // namespace

Duration patience_for(std::string_view timeout, Duration deadline) {
  const auto allowed = parse_duration(timeout);
  // The API server rounds up to a second, and the answer must get back too.
  return allowed ? std::clamp(std::max(*allowed - 1500ms, *allowed / 4), Duration::zero(), deadline) : deadline;
}

net::Task<net::Response> Webhook::answer(net::ServerRequest request) {
  const auto busy = busy_;
  const auto started = std::chrono::steady_clock::now();
  const std::string host = printable(net::value_of(request.headers, "host"), 100);
  net::Response response = co_await handle(std::move(request));
  registry::Metrics::Labels labels{{"host", host}, {"code", std::to_string(response.status)}};
  metrics_->count(requests, labels);
  metrics_->observe(durations, std::move(labels), std::chrono::steady_clock::now() - started);
  co_return response;
}

net::Task<> Webhook::drain() {
  const Time limit = net::now() + deadline_;
  while (busy_.use_count() > 1 && net::now() < limit) co_await net::sleep(10ms);
}

net::Task<net::Response> Webhook::handle(net::ServerRequest request) {
  if (request.path != webhook_path) co_return net::text_response(404, formatted("try {}\n", webhook_path));
  if (request.method != "POST") co_return net::text_response(405, "POST an AdmissionReview\n");
  // One arena for the whole review: allocating and freeing its values one by one took a third of the time.
  // It is counted, so that a copy of a value keeps it alive.
  const auto body = kube::parse_reply(
      request.body, boost::json::make_shared_resource<boost::json::monotonic_resource>(4 * request.body.size()));
  if (!body) co_return net::text_response(400, formatted("the body is {}\n", body.error()));
  auto review = parse_review(*body);
  if (!review) co_return net::text_response(400, review.error() + "\n");
  const Duration patience = patience_for(net::value_of(request.query, "timeout"), deadline_);
  co_return net::json_response(200, co_await admit(std::move(*review), patience));
}

net::Task<Json> Webhook::admit(Review review, Duration patience) {
  if (const std::string_view reason = reason_to_skip(review, reach_); !reason.empty()) {
    if (!review.dry_run) metrics_->count(skips, {{"reason", std::string(reason)}});
    co_return allow(review);
  }
  Draft draft = draft_of(review, resolver_->policy());
  const arch::ArchDecision decision = co_await resolver_->decide(review.space, draft.subject, patience);
  const bool denied = decision.outcome == Outcome::impossible;
  const JsonArray patch = denied ? JsonArray() : patch_for(review, std::move(draft), decision);
  if (!review.dry_run) report(review, decision, !patch.empty());
  co_return denied ? deny(review, decision.refusal) : allow(review, patch, decision.warnings);
}

void Webhook::report(const Review& review, const arch::ArchDecision& decision, bool patched) {
  const std::string& space = review.space;
  if (decision.outcome == Outcome::impossible) {
    // The controller records the refusal itself.
    metrics_->count(denials, {{"namespace", space}});
    log::info("denied", {{"namespace", space}, {"kind", review.kind}, {"reason", decision.refusal}});
    return;
  }
  if (decision.outcome == Outcome::respected) metrics_->count(skips, {{"reason", "own choice"}});
  for (const model::ImagePlatforms& image : decision.images) {
    if (!image.platforms) metrics_->count(registry_errors, {{"image", printable(image.image, 300)}});
  }
  if (!decision.warnings.empty())
    notices_->warn(space, controller_of(review.object), "ArchitectureWarning", join(decision.warnings, "; "));
  if (!patched) return;
  const arch::ArchRule& rule = decision.rule;
  if (!rule.allowed.empty())
    metrics_->count(injections, {{"namespace", space}, {"selector", rule.pinned.empty() ? "affinity" : "preferred"}});
  if (!decision.unmet_preference.empty()) metrics_->count(unmet_preferences, {{"namespace", space}});
  for (const auto& [key, value] : decision.node_labels)
    metrics_->count(label_matches, {{"namespace", space}, {"label", key}});
}

}  // namespace berth::admission
