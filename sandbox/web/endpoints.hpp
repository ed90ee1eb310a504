#pragma once

#include "sandbox/web/github.hpp"

// The three families of endpoints behind GitHub::handle, and what they share.
namespace berth::sandbox {

inline constexpr std::string_view rest_prefix = "/api/v3/";
inline constexpr std::string_view service_prefix = "/_services/pipelines/";
inline constexpr std::string_view queue_prefix = "/_services/queues/";
inline constexpr std::string_view api_version = "6.0-preview";

using Answer = Outcome<net::Response>;

/// One request to the stand-in.
struct Call {
  GitHub* github = nullptr;
  net::ServerRequest request;

  [[nodiscard]] std::string_view header(std::string_view name) const { return net::value_of(request.headers, name); }
  [[nodiscard]] std::string_view parameter(std::string_view name) const { return net::value_of(request.query, name); }
  /// What follows the scheme in the Authorization header; empty under another scheme.
  [[nodiscard]] std::string_view token(std::string_view scheme) const;
  [[nodiscard]] Outcome<Grant> authenticate(std::string_view scheme, std::initializer_list<TokenKind> kinds) const;
  [[nodiscard]] Outcome<> require_content_type(std::string_view type) const;

  /// Records a violation, and gives the refusal for it.
  [[nodiscard]] std::unexpected<Refusal> breach(std::string_view what, int status = 400) const;
  /// With keys cased as the switch says.
  [[nodiscard]] net::Response reply(const Json& body) const;
  /// The service's base for a scope, which ends in a slash.
  [[nodiscard]] std::string service_url(std::string_view scope) const;
  [[nodiscard]] std::string acquire_url(const ScaleSet& set) const;
};

Answer answer_rest(const Call& call);
/// `path` follows "repos/".
Answer answer_runs(const Call& call, std::string_view path);
Answer answer_service(const Call& call);
net::Task<Answer> answer_queue(Call call);

}  // namespace berth::sandbox
