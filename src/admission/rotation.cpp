#include "admission/rotation.hpp"

#include <algorithm>

#include "base/encoding.hpp"

namespace berth::admission {
namespace {

/// Nothing if the pair cannot be served to these hosts now.
std::optional<net::Validity> usable(const net::KeyPair& pair, const RotationInput& input) {
  const auto validity = net::certificate_validity(pair.certificate);
  const auto covered = [&](const std::string& host) { return net::certificate_covers(pair.certificate, host); };
  if (!validity || input.now < validity->not_before || input.now >= validity->not_after) return std::nullopt;
  if (!net::key_matches(pair) || !std::ranges::all_of(input.hosts, covered)) return std::nullopt;
  return *validity;
}

Time issued_at(const net::Validity& validity) {
  return validity.not_before + clock_allowance;
}

}  // namespace

Certificates decode_certificates(JsonView secret) {
  const auto field = [&](std::string_view key) { return from_base64(secret["data"][key].view()).value_or(""); };
  return {.current = {field("tls.crt"), field("tls.key")},
          .next = {field("next.crt"), field("next.key")},
          .previous = field("previous.crt")};
}

JsonObject encode_certificates(const Certificates& certificates) {
  return {{"tls.crt", to_base64(certificates.current.certificate)},
          {"tls.key", to_base64(certificates.current.key)},
          {"next.crt", to_base64(certificates.next.certificate)},
          {"next.key", to_base64(certificates.next.key)},
          {"previous.crt", to_base64(certificates.previous)}};
}

RotationStep next_rotation_step(const Certificates& certificates, const RotationInput& input) {
  using enum RotationStep::Kind;
  const auto current = usable(certificates.current, input);
  const auto next = usable(certificates.next, input);
  if (!current) return {next ? promote_next : replace};
  // By the certificate's own lifetime, so that replicas with different settings agree.
  const Duration lifetime = current->not_after - issued_at(*current);
  if (!next) {
    const Time due = current->not_after - lifetime / 3;
    return {input.now >= due ? prepare_next : wait, due};
  }
  if (!input.published) return {wait, current->not_after};
  const Time due = std::min(issued_at(*next) + lifetime / 8, current->not_after);
  return {input.now >= due ? promote_next : wait, due};
}

Result<Certificates> take_step(RotationStep::Kind kind, Certificates certificates, const RotationInput& input) {
  using enum RotationStep::Kind;
  if (kind == wait) return certificates;
  if (kind == promote_next)
    return Certificates{.current = std::move(certificates.next), .previous = certificates.current.certificate};
  auto pair = net::issue_certificate(input.hosts, input.now - clock_allowance, input.now + input.lifetime);
  if (!pair) return fail(pair.error());
  if (kind == replace) return Certificates{.current = std::move(*pair)};
  certificates.next = std::move(*pair);
  return certificates;
}

}  // namespace berth::admission
