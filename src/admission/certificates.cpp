#include "admission/certificates.hpp"

#include <algorithm>

#include "admission/callers.hpp"
#include "admission/eviction_guard.hpp"
#include "admission/registration.hpp"
#include "base/encoding.hpp"
#include "base/text.hpp"
#include "net/files.hpp"
#include "net/log.hpp"
#include "net/retry.hpp"

namespace berth::admission {
namespace {

/// The kubelet swaps a mounted Secret's files through links, which file watchers miss.
constexpr Duration folder_interval = 2s;
/// Timers do not count the time that a machine sleeps, and certificates do.
constexpr Duration longest_wait = 10min;

void add_caller_key(JsonView webhook, JsonObject& patch) {
  if (const JsonView url = webhook["clientConfig"]["url"]) {
    patch["url"] = formatted("{}/{}", trim(url.view(), "/"), new_caller_key());
  } else {
    const std::string_view path = webhook["name"].view() == eviction_webhook_name ? eviction_path : webhook_path;
    object_at(patch, "service")["path"] = formatted("{}/{}", path, new_caller_key());
  }
}

}  // namespace

Result<net::KeyPair> read_certificate_folder(const std::string& folder) {
  auto certificate = net::read_file(folder + "/tls.crt");
  if (!certificate) return fail(certificate.error());
  auto key = net::read_file(folder + "/tls.key");
  if (!key) return fail(key.error());
  if (const auto validity = net::certificate_validity(*certificate); !validity)
    return fail(formatted("{}/tls.crt is {}", folder, validity.error()));
  net::KeyPair pair{std::move(*certificate), std::move(*key)};
  if (!net::key_matches(pair)) return fail(formatted("{}/tls.key is not the unencrypted key of tls.crt", folder));
  return pair;
}

net::Task<> follow_certificate_folder(std::string folder, UseCertificate use) {
  net::KeyPair served;
  for (std::string last_error;; co_await net::sleep(folder_interval)) {
    const auto pair = read_certificate_folder(folder);
    const auto used = pair.and_then([&](const net::KeyPair& it) { return it == served ? Result<>() : use(it); });
    if (used) served = *pair;
    if (!used && used.error() != last_error) log::warning("cannot load the certificate", {{"error", used.error()}});
    last_error = used.error_or("");
  }
}

Issuer::Issuer(kube::Client* client, std::string space, Duration lifetime, UseCertificate use)
    : client_(client),
      space_(std::move(space)),
      lifetime_(lifetime),
      use_(std::move(use)),
      configuration_watch_(client, following(webhook_configurations, "", configuration_name, &configuration_)),
      secret_watch_(client, following(kube::secrets, space_, secret_name, &secret_)) {
  scope_.spawn(net::keep_running([this] { return run(); }));
}

kube::WatchOptions Issuer::following(kube::Resource resource, std::string space, std::string_view name, Json* object) {
  const auto note_change = [this] {
    changed_ = true;
    change_.notify();
  };
  return {.resource = resource,
          .space = std::move(space),
          .field_selector = formatted("metadata.name={}", name),
          .stale_after = 5min,
          .on_object =
              [object, note_change](JsonView seen, bool) {
                *object = seen.json();
                note_change();
              },
          .on_removal =
              [object, note_change](const model::Key&) {
                *object = nullptr;
                note_change();
              },
          .on_health = note_change};
}

std::string Issuer::problem() const {
  for (const kube::Watch* watch : {&configuration_watch_, &secret_watch_}) {
    if (!watch->problem().empty()) return watch->problem();
  }
  if (registered()) return error_;
  return formatted("there is no MutatingWebhookConfiguration {}; see berth install --webhook-url", configuration_name);
}

net::Task<> Issuer::run() {
  net::Backoff backoff(200ms, 30s);
  while (true) {
    changed_ = false;
    const auto wait = co_await reconcile();
    // A conflict is another replica doing the same work.
    error_ = wait || wait.error().conflict() ? "" : wait.error().message;
    if (!error_.empty()) log::warning("cannot keep the webhook's certificate", {{"error", error_}});
    if (wait) backoff.reset();
    const Duration pause = wait ? *wait : backoff.next();
    if (!changed_) co_await change_.wait(pause);
  }
}

net::Task<std::expected<Duration, kube::Error>> Issuer::reconcile() {
  if (!configuration_watch_.consistent() || !secret_watch_.consistent()) co_return longest_wait;
  RotationInput input{.hosts = hosts_of(configuration_), .lifetime = lifetime_, .now = net::wall_time()};
  if (input.hosts.empty()) co_return longest_wait;
  const Certificates certificates = decode_certificates(secret_);
  const std::string bundle = to_base64(certificates.bundle());
  input.published = std::ranges::all_of(JsonView(configuration_)["webhooks"].array(), [&](JsonView webhook) {
    return webhook["clientConfig"]["caBundle"].view() == bundle && !caller_key_of(webhook["clientConfig"]).empty();
  });
  const RotationStep step = next_rotation_step(certificates, input);

  // After a write, the watch brings the next call.
  if (step.kind != RotationStep::Kind::wait) {
    const auto stepped = take_step(step.kind, certificates, input);
    if (!stepped) co_return std::unexpected(kube::Error{.message = stepped.error()});
    const kube::Answer stored = co_await store(*stepped);
    co_return stored.transform([](const Json&) { return longest_wait; });
  }
  if (certificates.current != served_) {
    if (const auto used = use_(certificates.current); !used)
      co_return std::unexpected(kube::Error{.message = used.error()});
    served_ = certificates.current;
  }
  if (!input.published) {
    if (const kube::Answer published = co_await publish(bundle); !published)
      co_return std::unexpected(published.error());
  }
  co_return std::min(step.until - input.now, longest_wait);
}

net::Task<kube::Answer> Issuer::store(const Certificates& certificates) {
  JsonObject secret{{"data", encode_certificates(certificates)}};
  if (!secret_.is_null()) {
    object_at(secret, "metadata")["resourceVersion"] = JsonView(secret_)["metadata"]["resourceVersion"].view();
    return client_->merge_patch(kube::secrets.object({space_, std::string(secret_name)}), std::move(secret));
  }
  object_at(secret, "metadata")["name"] = secret_name;
  secret["type"] = "kubernetes.io/tls";
  return client_->create(kube::secrets.collection(space_), std::move(secret));
}

net::Task<kube::Answer> Issuer::publish(std::string bundle) {
  JsonObject patch;
  object_at(patch, "metadata")["resourceVersion"] = JsonView(configuration_)["metadata"]["resourceVersion"].view();
  for (const JsonView webhook : JsonView(configuration_)["webhooks"].array()) {
    JsonObject client{{"caBundle", bundle}};
    if (caller_key_of(webhook["clientConfig"]).empty()) add_caller_key(webhook, client);
    array_at(patch, "webhooks")
        .emplace_back(JsonObject{{"name", webhook["name"].view()}, {"clientConfig", std::move(client)}});
  }
  return client_->strategic_patch(webhook_configurations.object({"", std::string(configuration_name)}),
                                  std::move(patch));
}

}  // namespace berth::admission
