#pragma once

#include "base/json.hpp"
#include "net/crypto.hpp"

// When the webhook's own certificate is replaced. The API server must trust a certificate before any replica serves
// it, and until none does, so a rotation has two steps with a pause between.
namespace berth::admission {

/// What the Secret holds.
struct Certificates {
  net::KeyPair current;
  /// Trusted already, and not yet served.
  net::KeyPair next;
  /// Still trusted, for a replica that is behind.
  std::string previous;

  bool operator==(const Certificates&) const = default;
  [[nodiscard]] std::string bundle() const { return current.certificate + next.certificate + previous; }
};

Certificates decode_certificates(JsonView secret);
/// The Secret's `data`.
JsonObject encode_certificates(const Certificates& certificates);

/// A certificate starts this much before it is issued, in case the API server's clock is behind.
inline constexpr Duration clock_allowance = 10min;

struct RotationInput {
  std::vector<std::string> hosts;
  /// The webhook configuration has the certificates' bundle.
  bool published = false;
  Duration lifetime{};
  Time now;
};

struct RotationStep {
  enum class Kind {
    wait,
    /// The current certificate is of no use, so a new one is served at once.
    replace,
    prepare_next,
    promote_next,
  };
  Kind kind = Kind::wait;
  /// When to look again, for `wait`.
  Time until;
};

RotationStep next_rotation_step(const Certificates& certificates, const RotationInput& input);
Result<Certificates> take_step(RotationStep::Kind kind, Certificates certificates, const RotationInput& input);

}  // namespace berth::admission
