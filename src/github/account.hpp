#pragma once

#include "github/credentials.hpp"
#include "github/wire.hpp"
#include "net/client.hpp"
#include "net/semaphore.hpp"

namespace berth::github {

/// All that it takes to reach one scope. Pools with equal access share an Account.
struct Access {
  model::GitHubScope scope;
  Credentials credentials;
  net::Transport transport;

  bool operator==(const Access& other) const {
    return scope.url() == other.scope.url() && credentials == other.credentials && transport == other.transport;
  }
};

/// One request to GitHub.
struct Call {
  /// What it is for, as errors will say: "creating the scale set".
  std::string doing;
  std::string method = "GET";
  /// For Account::service(), a path under the service's base. Otherwise a whole URL.
  std::string target;
  Json body;
  /// For Account::service(), empty means the admin token.
  std::string token;
  std::string scheme = "Bearer";
  net::Headers headers;
  std::int64_t scale_set = 0;
  Duration timeout = 30s;
  int retries = 4;
  /// GitHub can take a moment to honour a token that it has just issued.
  bool retry_refusals = false;
};

struct Reply {
  int status = 0;
  /// Null if there was none.
  Json body;
};

/// Authenticates, retries and keeps to rate limits for one scope.
class Account {
 public:
  /// Well under GitHub's limit of 100, which other programs may share. Polls do not count.
  static constexpr int max_concurrent_calls = 32;

  Account(net::HttpClient* http, Access access);

  [[nodiscard]] const Access& access() const { return access_; }

  /// Calls the Actions service, getting an admin token first if need be.
  net::Task<Answer<Reply>> service(Call call);
  /// Calls a URL with the call's own token. A short rate limit is waited out. During a long one, calls of the same
  /// kind fail without being sent.
  net::Task<Answer<Reply>> send(Call call);

 private:
  struct Admin {
    net::Url base;
    std::string token;
    Time renew_at;
  };

  net::Task<Answer<Admin>> admin();
  net::Task<Answer<Admin>> sign_in();
  net::Task<Answer<std::string>> fetch_token(Call call);
  net::Task<Answer<Reply>> attempt(Call call);

  net::HttpClient* http_;
  Access access_;
  std::shared_ptr<const net::Transport> transport_;
  std::optional<Admin> admin_;
  /// The last failure to sign in answers for a moment, so that many pools cost GitHub one attempt.
  std::optional<std::pair<Error, Time>> refusal_;
  std::map<std::string, std::pair<Error, Time>> rate_limits_;
  net::Semaphore signing_in_{1};
  net::Semaphore slots_{max_concurrent_calls};
};

}  // namespace berth::github
