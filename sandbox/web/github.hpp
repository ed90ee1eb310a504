#pragma once

#include <list>

#include "net/loop.hpp"
#include "net/server.hpp"
#include "sandbox/github/broker.hpp"
#include "sandbox/web/credentials.hpp"

namespace berth::sandbox {

/// Interferes with the requests that it matches.
struct Fault {
  /// Empty matches all.
  std::string method;
  std::string path_part;
  /// Unset: until cleared.
  std::optional<std::int64_t> times;
  Duration delay = 0s;
  /// Sent in place of the real reply. Status 0 drops the connection.
  std::optional<net::Response> response;
  /// The request takes effect first, as when only the reply is lost.
  bool after_handling = false;
  /// The reply keeps half of its body, with a length to match.
  bool truncate = false;
};

/// The stand-in for GitHub: the broker on the event loop, behind the REST and service endpoints.
class GitHub {
 public:
  explicit GitHub(std::string app_key);

  net::Task<net::Response> handle(net::ServerRequest request);

  /// Where it is served, such as "http://127.0.0.1:4000".
  std::string origin;
  Broker broker;
  Credentials credentials;
  /// Notified after the broker has changed.
  net::Signal changed;
  std::list<Fault> faults;
  std::int64_t requests = 0;
  std::int64_t faults_injected = 0;
  /// Readings of runs and jobs: those that count against the hour which ends then, and those that had not changed.
  std::int64_t counted_readings = 0;
  Time limit_resets_at;
  std::int64_t unchanged_readings = 0;

 private:
  void after_change();
  std::optional<Fault> take_fault(const net::ServerRequest& request);
  net::Task<net::Response> route(net::ServerRequest request);

  std::int64_t empty_polls_ = 0;
  net::Timer soon_;
  net::Timer deadline_;
};

/// The scope that a config URL's path names, if it is valid.
std::optional<std::string> scope_of(std::string_view path);

}  // namespace berth::sandbox
