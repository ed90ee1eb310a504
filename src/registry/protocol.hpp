#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/platform.hpp"
#include "net/http.hpp"

// What a registry says, and where it may send us. No I/O.
namespace berth::registry {

inline constexpr std::string_view accepted_manifests =
    "application/vnd.oci.image.index.v1+json, application/vnd.docker.distribution.manifest.list.v2+json, "
    "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json";

struct Challenge {
  enum class Scheme { basic, bearer };
  Scheme scheme = Scheme::basic;
  std::string realm;
  std::string service;
  std::string scope;
};

/// Reads a WWW-Authenticate header. Of several challenges a bearer one wins.
std::optional<Challenge> parse_challenge(std::string_view header);

/// An index or an image's manifest.
struct Manifest {
  struct Entry {
    std::string digest;
    /// Without one, the entry's own manifest must be read.
    std::optional<model::Platform> platform;
  };

  /// An index's entries that may be runnable: no attestations, artifacts or unknown types.
  std::vector<Entry> entries;
  /// An image's config blob.
  std::string config_digest;
  /// A chart or a signature, say.
  bool artifact = false;
};

Result<Manifest> parse_manifest(std::string_view body);
/// Nothing for "unknown/unknown", which marks an attestation.
Result<std::optional<model::Platform>> parse_config(std::string_view body);

/// Whether an image with this config runs more than a bare shell when a pod names no command.
bool starts_by_itself(std::string_view config);

/// In any spelling that a resolver or libcurl takes. The clouds' metadata services outside those ranges count too.
bool is_link_local(std::string_view host);

/// Whether a request may go there: never to a link-local address, and by plain HTTP only to a listed host.
Result<> check_destination(const net::Url& url, const std::vector<std::string>& insecure_hosts);

/// A Location header, which may be relative.
Result<net::Url> resolve_location(const net::Url& base, std::string_view location);

/// Scheme, host and port agree, so credentials may go along.
bool same_origin(const net::Url& left, const net::Url& right);

}  // namespace berth::registry
