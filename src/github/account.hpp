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
  /// False where the caller plans around a rate limit, and so must hear of it.
  bool waits_out_limits = true;
};

struct Reply {
  int status = 0;
  /// Null if there was none.
  Json body;
  net::Headers headers;
};

/// Authenticates, retries and keeps to rate limits for one scope.
class Account {
 public:
  /// Under GitHub's limit of 100, which other programs may share. Calls with a queue token do not count.
  static constexpr int max_concurrent_calls = 64;
  /// So that a scale set whose calls hang leaves room for the others.
  static constexpr int max_concurrent_calls_per_set = 16;

  Account(net::HttpClient* http, Access access);

  [[nodiscard]] const Access& access() const { return access_; }

  /// Calls the Actions service, getting an admin token first if need be.
  net::Task<Answer<Reply>> service(Call call);
  /// Calls a URL with the call's own token. A short rate limit is waited out if the call has retries. Otherwise calls
  /// of the same kind fail without being sent until it ends.
  net::Task<Answer<Reply>> send(Call call);

  /// Reads a path of the REST API. With the ETag of an earlier reply, the status is 304 if nothing has changed.
  net::Task<Answer<Reply>> rest(std::string doing, const std::string& path, std::string etag = {});
  /// A POST to the REST API, which is not tried again: it may have worked.
  net::Task<Answer<Reply>> post(std::string doing, const std::string& path);
  /// Nothing for a fine-grained token, of which GitHub does not say.
  net::Task<Answer<std::optional<bool>>> may_write_actions();
  /// GitHub judges tokens and resets limits by its own clock. Until it has answered, this machine's stands in.
  [[nodiscard]] Time github_time() const;

 private:
  struct Admin {
    net::Url base;
    std::string token;
    Time renew_at;
    Time expires_at;
  };

  net::Task<Answer<Reply>> call_rest(Call call);
  net::Task<Answer<Admin>> admin();
  net::Task<Answer<Admin>> sign_in();
  [[nodiscard]] std::string rest_url() const;
  /// The personal token, or a new one of the App's installation.
  net::Task<Answer<std::string>> rest_token();
  net::Task<Answer<std::string>> fetch_token(Call call);
  /// `counted`: it takes one of the concurrent calls while it is on the wire.
  net::Task<Answer<Reply>> persist(Call call, bool counted);
  net::Task<Answer<Reply>> attempt(Call call, bool counted);
  net::Task<Answer<Reply>> exchange(Call call);

  net::HttpClient* http_;
  Access access_;
  std::shared_ptr<const net::Transport> transport_;
  /// GitHub's clock less net::now().
  std::optional<Duration> clock_offset_;
  std::optional<Admin> admin_;
  /// For rest(), and until when it is used. An ETag holds only for the token that it was given to.
  std::pair<std::string, Time> reading_token_;
  /// What the App's last installation token may do.
  StringMap permissions_;
  /// The last failure to sign in answers for a moment, so that many pools cost GitHub one attempt.
  std::optional<std::pair<Error, Time>> refusal_;
  /// After the service has refused a brand-new token, signing in again would only use up the REST rate limit.
  Time keep_token_until_;
  std::map<std::string, std::pair<Error, Time>> rate_limits_;
  net::Semaphore signing_in_{1};
  net::Semaphore slots_{max_concurrent_calls};
  std::map<std::int64_t, net::Semaphore> slots_by_set_;
};

}  // namespace berth::github
