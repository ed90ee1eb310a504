#include "control/leadership.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "net/log.hpp"
#include "net/retry.hpp"

namespace berth::control {
namespace {

using kube::leases;

constexpr std::string_view webhook_annotation = "berth.dev/job-webhook";
constexpr int renewals_per_duration = 5;

/// A Lease's times must have six decimals.
std::string micro_time() {
  std::string text = format_precise_time(net::wall_time());
  return text.insert(text.size() - 1, "000");
}

net::Task<> store(net::Task<kube::Answer> request, kube::Answer* answer) {
  *answer = co_await request;
}

}  // namespace

Leadership::Leadership(kube::Config cluster, ElectionOptions options, std::string identity, std::string webhook_url)
    : cluster_(std::move(cluster)),
      reader_(cluster_),
      writer_(cluster_),
      options_(std::move(options)),
      identity_(std::move(identity)),
      webhook_url_(std::move(webhook_url)),
      watch_(&reader_, {.resource = leases,
                        .space = options_.space,
                        .field_selector = "metadata.name=" + options_.name,
                        .on_object = [this](JsonView object, bool) { observe(object); },
                        .on_removal =
                            [this](const model::Key&) {
                              // Its holder may not know yet, so its time still has to run out.
                              lease_.version.clear();
                              changed_.notify();
                            },
                        .on_health = [this] { changed_.notify(); }}) {}

void Leadership::observe(JsonView object) {
  const JsonView spec = object["spec"];
  if (object["metadata"]["resourceVersion"].view() == lease_.version) return;
  lease_ = {.version = object["metadata"]["resourceVersion"].string(),
            .holder = spec["holderIdentity"].string(),
            .webhook_url = object["metadata"]["annotations"][webhook_annotation].string(),
            .duration = std::chrono::seconds(std::clamp<std::int64_t>(spec["leaseDurationSeconds"].integer(), 0, 3600)),
            .transitions = spec["leaseTransitions"].integer(),
            .seen_at = net::now()};
  changed_.notify();
}

std::optional<std::string> Leadership::problem() const {
  const std::string& cause = watch_.problem().empty() ? write_problem_ : watch_.problem();
  if (cause.empty()) return std::nullopt;
  return formatted("cannot take part in the election over Lease {}/{}: {}", options_.space, options_.name, cause);
}

/// The limit leaves time for a second attempt before the Lease is lost.
net::Task<kube::Answer> Leadership::in_time(net::Task<kube::Answer> request) {
  kube::Answer answer = std::unexpected(kube::Error{.message = "the API server did not answer in time"});
  const bool answered = co_await net::within(options_.lease_duration / 4, store(std::move(request), &answer));
  if (!answered) writer_.emplace(cluster_);
  co_return answer;
}

net::Task<kube::Answer> Leadership::claim(bool is_renewal) {
  JsonObject metadata{{"name", options_.name}, {"annotations", JsonObject{{webhook_annotation, webhook_url_}}}};
  JsonObject spec{{"holderIdentity", identity_},
                  {"leaseDurationSeconds", std::chrono::ceil<std::chrono::seconds>(options_.lease_duration).count()},
                  {"renewTime", micro_time()}};
  if (!is_renewal) spec.insert({{"acquireTime", micro_time()}, {"leaseTransitions", lease_.transitions + 1}});
  const bool exists = !lease_.version.empty();
  // With the version, only one of two claims can win.
  if (exists) metadata["resourceVersion"] = lease_.version;
  const Json lease{{"apiVersion", "coordination.k8s.io/v1"}, {"kind", "Lease"}, {"metadata", metadata}, {"spec", spec}};

  const Time sent = net::now();
  const std::string path = leases.object({options_.space, options_.name});
  auto request = exists ? writer_->merge_patch(path, lease) : writer_->create(leases.collection(options_.space), lease);
  kube::Answer answer = co_await in_time(std::move(request));
  if (!answer && answer.error().conflict() && is_renewal) {
    // A renewal that got no answer may have landed, and the watch may be just as dead.
    if (const kube::Answer current = co_await in_time(writer_->get(path))) observe(*current);
  }
  write_problem_ = answer || answer.error().conflict() ? "" : answer.error().message;
  if (answer) {
    observe(*answer);
    safe_until_ = sent + options_.lease_duration * 2 / 3;
  }
  co_return answer;
}

net::Task<> Leadership::acquire() {
  for (net::Backoff backoff(100ms, 5s); !leads();) {
    const bool is_free = lease_.holder.empty() || lease_.holder == identity_;
    const Duration left = is_free ? 0s : lease_.seen_at + lease_.duration - net::now();
    if (!watch_.consistent() || left > 0s) {
      const auto timeout = watch_.consistent() ? std::optional(left) : std::nullopt;
      co_await changed_.wait(timeout);
    } else if (!co_await claim(false)) {
      if (const auto cause = problem()) log::warning(*cause);
      co_await changed_.wait(backoff.next());
    }
  }
}

net::Task<std::string> Leadership::hold() {
  const Duration spacing = options_.lease_duration / renewals_per_duration;
  for (Time next = net::now() + spacing; leads();) {
    if (lease_.holder != identity_ && net::now() >= next) break;
    if (net::now() < next) {
      co_await net::sleep(std::min(next, safe_until_) - net::now());
      continue;
    }
    const bool renewed = (co_await claim(true)).has_value();
    next = net::now() + (renewed ? spacing : spacing / 10);
  }
  safe_until_ = {};
  if (lease_.holder != identity_) co_return formatted("\"{}\" has taken it", printable(lease_.holder, 100));
  co_return problem().value_or("it was not renewed in time");
}

net::Task<> Leadership::release() {
  if (!leads()) co_return;
  safe_until_ = {};
  // There is time for one attempt, so it must not meet a connection that has died since the last renewal.
  writer_.emplace(cluster_);
  // A renewal that was cut short may have landed, so the version is read again.
  const std::string path = leases.object({options_.space, options_.name});
  kube::Answer answer = co_await writer_->get(path);
  if (answer && JsonView(*answer)["spec"]["holderIdentity"].view() == identity_) {
    const Json patch{{"metadata",
                      {{"resourceVersion", JsonView(*answer)["metadata"]["resourceVersion"].view()},
                       {"annotations", JsonObject{{webhook_annotation, nullptr}}}}},
                     {"spec", JsonObject{{"holderIdentity", nullptr}}}};
    answer = co_await writer_->merge_patch(path, patch);
  }
  if (!answer) log::warning("cannot release the Lease, so it has to lapse", {{"error", answer.error().message}});
}

}  // namespace berth::control
