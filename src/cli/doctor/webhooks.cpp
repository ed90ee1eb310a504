// Whether the API server can reach the admission webhooks, and will trust them. Their failure policy hides it if not.
#include <algorithm>

#include "admission/callers.hpp"
#include "admission/certificates.hpp"
#include "base/encoding.hpp"
#include "base/text.hpp"
#include "cli/doctor/doctor.hpp"

namespace berth::cli {
namespace {

constexpr kube::Resource endpoint_slices{"/apis/discovery.k8s.io/v1", "endpointslices"};

std::string decoded(JsonView text) {
  return from_base64(text.view()).value_or("");
}

std::string renewal(const DoctorSettings& settings) {
  if (!settings.certificate_secret.empty())
    return "have its issuer renew the certificate, and inject the caBundle again";
  return "start the operator with its webhook, and see its log: it issues the certificate and sets caBundle itself";
}

bool has_current_certificate(std::string_view bundle) {
  constexpr std::string_view start = "-----BEGIN CERTIFICATE-----";
  for (std::size_t at = bundle.find(start); at != std::string_view::npos; at = bundle.find(start, at + 1)) {
    const auto validity = net::certificate_validity(bundle.substr(at));
    if (validity && validity->not_before <= net::wall_time() && net::wall_time() < validity->not_after) return true;
  }
  return false;
}

/// Why the API server would refuse the Secret's certificate; empty if it would not.
std::string fault_of(JsonView secret, const net::Validity& validity, JsonView configuration, bool is_own) {
  const net::KeyPair pair = admission::decode_certificates(secret).current;
  if (net::wall_time() >= validity.not_after) return "the certificate expired at " + format_time(validity.not_after);
  if (net::wall_time() < validity.not_before)
    return "the certificate is not valid before " + format_time(validity.not_before);
  if (!net::key_matches(pair)) return "tls.key is not the key of tls.crt";
  for (const std::string& host : admission::hosts_of(configuration)) {
    if (!net::certificate_covers(pair.certificate, host)) return "the certificate does not bear the name " + host;
  }
  // Berth's own is self-signed. Of another's issuer only ca.crt tells.
  const std::string root = is_own ? pair.certificate : decoded(secret["data"]["ca.crt"]);
  for (const JsonView webhook : configuration["webhooks"].array()) {
    if (!decoded(webhook["clientConfig"]["caBundle"]).contains(trim(root)))
      return formatted("the caBundle of {} lacks its {}", webhook["name"].view(), is_own ? "tls.crt" : "ca.crt");
  }
  return "";
}

net::Task<Findings> check_certificate(const Examination* examination) {
  const DoctorSettings& settings = *examination->settings;
  const bool is_own = settings.certificate_secret.empty();
  const model::Key key{settings.own_namespace,
                       is_own ? std::string(admission::Issuer::secret_name) : settings.certificate_secret};
  const std::string subject = "Secret " + key.text();
  const kube::Answer secret = co_await examination->client->get(kube::secrets.object(key));
  if (!secret && !secret.error().not_found()) co_return Findings(1, unreadable(subject, secret.error()));
  if (!secret) {
    co_return Findings(
        1, failed(subject, "does not exist",
                  renewal(settings) + (is_own ? "; for a certificate of your own, pass --cert-secret" : "")));
  }
  const auto validity = net::certificate_validity(admission::decode_certificates(*secret).current.certificate);
  if (!validity) co_return Findings(1, failed(subject, "tls.crt is " + validity.error(), renewal(settings)));
  if (const std::string fault = fault_of(*secret, *validity, *examination->webhooks, is_own); !fault.empty())
    co_return Findings(1, failed(subject, fault, renewal(settings)));

  // Berth and cert-manager both renew with a fifth of the life left, or more.
  const std::string expiry = format_time(validity->not_after);
  if ((validity->not_after - net::wall_time()) * 10 < validity->not_after - validity->not_before)
    co_return Findings(
        1, doubted(subject, "the certificate is overdue for renewal, and expires at " + expiry, renewal(settings)));
  co_return Findings(1, passed(subject, formatted("the certificate is for {}, until {}",
                                                  join(admission::hosts_of(*examination->webhooks), ", "), expiry)));
}

net::Task<Findings> check_service(const Examination* examination, std::string subject, model::Key service) {
  const std::string query = "?labelSelector=" + percent_encode("kubernetes.io/service-name=" + service.name);
  const kube::Answer slices = co_await examination->client->get(endpoint_slices.collection(service.space) + query);
  if (!slices) co_return Findings(1, unreadable(subject, slices.error()));
  const auto is_ready = [](JsonView endpoint) { return endpoint["conditions"]["ready"].boolean(true); };
  const auto serves = [&](JsonView slice) { return std::ranges::any_of(slice["endpoints"].array(), is_ready); };
  if (std::ranges::any_of(JsonView(*slices)["items"].array(), serves))
    co_return Findings(1, passed(subject, formatted("the Service {} has a ready endpoint", service.text())));
  co_return Findings(
      1, failed(subject, formatted("the Service {} has no ready endpoint", service.text()),
                formatted("see why the operator's pods are not ready: kubectl -n {} describe pods", service.space)));
}

/// Any answer proves the handshake. A GET is no review, so it decides nothing.
net::Task<Findings> check_url(const Examination* examination, std::string subject, std::string url,
                              std::string bundle) {
  net::HttpClient http;
  net::Request request{.url = url,
                       .transport = std::make_shared<net::Transport>(net::Transport{.ca = std::move(bundle)}),
                       .timeout = examination->settings->timeout};
  const net::Reply reply = co_await http.send(std::move(request));
  if (reply) co_return Findings(1, passed(subject, url + " answers, with a certificate that its caBundle trusts"));
  const bool is_distrusted = reply.error().kind == net::TransportError::Kind::certificate;
  co_return Findings(1, failed(subject, reply.error().message,
                               is_distrusted ? renewal(*examination->settings)
                                             : "start `berth run --webhook-addr` there, or register its address with "
                                               "`berth install --webhook-url`"));
}

net::Task<Findings> check_webhook(const Examination* examination, JsonView webhook) {
  const std::string subject = webhook["name"].string();
  const JsonView client = webhook["clientConfig"];
  const std::string bundle = decoded(client["caBundle"]);
  if (!has_current_certificate(bundle)) {
    co_return Findings(
        1, failed(subject, bundle.empty() ? "has no caBundle" : "its caBundle has no certificate that is valid now",
                  renewal(*examination->settings)));
  }
  if (admission::caller_key_of(client).empty()) {
    co_return Findings(1, failed(subject, "its path ends in no key, so Berth takes the API server for a stranger",
                                 "start the operator, which adds one; with a certificate of your own, upgrade the "
                                 "chart or run `berth install` again"));
  }
  if (client["url"])
    co_return co_await check_url(examination, subject, std::string(admission::without_caller_key(client["url"].view())),
                                 bundle);
  const model::Key service{client["service"]["namespace"].string(), client["service"]["name"].string()};
  co_return co_await check_service(examination, subject, service);
}

}  // namespace

net::Task<Findings> check_webhooks(const Examination* examination) {
  const std::string subject(admission::configuration_name);
  const kube::Answer& configuration = examination->webhooks;
  if (!configuration && !configuration.error().not_found())
    co_return Findings(1, unreadable(subject, configuration.error()));
  if (!configuration && !examination->runs_arch) co_return Findings(1, skipped(subject, "no webhook is registered"));
  if (!configuration) {
    co_return Findings(1, failed(subject, "is not registered",
                                 "install the chart with arch.webhook true, or run `berth install --webhook-url`"));
  }
  std::vector<net::Task<Findings>> tasks;
  tasks.push_back(check_certificate(examination));
  for (const JsonView webhook : JsonView(*configuration)["webhooks"].array())
    tasks.push_back(check_webhook(examination, webhook));
  co_return co_await all_of(std::move(tasks));
}

}  // namespace berth::cli
