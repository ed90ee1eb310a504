#pragma once

#include "net/client.hpp"
#include "net/retry.hpp"
#include "registry/credentials.hpp"
#include "registry/memo.hpp"
#include "registry/metrics.hpp"
#include "registry/protocol.hpp"

namespace berth::registry {

struct Failure {
  enum class Kind {
    /// These credentials do not open it; others may.
    denied,
    missing,
    /// Asking again will give the same.
    invalid,
    /// An outage or a rate limit, which says nothing about the image.
    unavailable,
  };
  Kind kind = Kind::unavailable;
  /// Goes to the pod's author, so it never quotes a body.
  std::string message;
};

template <class T>
using Outcome = std::expected<T, Failure>;

inline std::unexpected<Failure> failed(Failure::Kind kind, std::string message) {
  return std::unexpected(Failure{kind, std::move(message)});
}

struct ClientOptions {
  /// Spoken to in plain HTTP; each with its port.
  std::vector<std::string> insecure_hosts;
  /// PEM, trusted beside the system's roots.
  std::string ca;
  Duration timeout = 10s;
};

/// Makes one request of a registry: answers its challenge, follows its redirects and heeds its rate limit.
class Client {
 public:
  static constexpr int max_redirects = 5;
  /// What the distribution specification asks a registry to accept for a manifest.
  static constexpr std::size_t max_body_bytes = std::size_t{4} << 20U;

  Client(ClientOptions options, Metrics* metrics);

  /// `path` is below the repository: "manifests/TAG". Only a success is a response.
  net::Task<Outcome<net::Response>> fetch(std::string method, Reference image, std::string path, Credential credential);

 private:
  struct Grant {
    std::string authorization;
    Time expires_at;
  };
  struct Pause {
    Time until;
    net::Backoff backoff{2s, 5min};
  };
  struct Arrival {
    net::Response response;
    /// The answer came from where the request was sent, and not from wherever that redirected to.
    bool at_origin = true;
    std::string url;
  };

  net::Task<Outcome<Grant>> answer(Challenge challenge, Reference image, Credential credential);
  /// Some registries only redirect to another, which wants a token even for a public image.
  net::Task<Outcome<Arrival>> retry_anonymously(net::Request request, Arrival refused, Reference image);
  net::Task<Outcome<Arrival>> follow(net::Request request, std::string registry);
  net::Task<Outcome<net::Response>> send(net::Request request, net::Url url, std::string registry);
  Failure failure_of(const net::Response& response, std::string_view who, const Reference& image,
                     const Credential& credential);
  void note_rate_limit(const std::string& host, const net::Headers& headers);

  ClientOptions options_;
  Metrics* metrics_;
  std::shared_ptr<const net::Transport> transport_;
  /// By host, repository and credential.
  Lru<Grant> grants_{4096};
  /// By host and credential, since registries limit each account apart.
  Lru<Pause> pauses_{1024};
  net::HttpClient http_;
};

}  // namespace berth::registry
