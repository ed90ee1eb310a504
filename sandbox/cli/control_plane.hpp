#pragma once

#include <list>

#include "sandbox/cli/system.hpp"
#include "sandbox/node/api.hpp"

namespace berth::sandbox {

/// Real etcd, API server, scheduler and controller manager, with their files in one folder.
class ControlPlane {
 public:
  /// For a `fleet`, nothing watches the nodes' health.
  ControlPlane(std::string dir, net::HttpClient* client, bool fleet);

  /// Starts etcd and the API server, and returns at once.
  Result<> launch();
  /// Starts the rest when it can, and ends when pods can be created.
  net::Task<> finish_starting();
  Result<> check_alive();

  /// As a crash would.
  Result<> kill_api_server();
  /// Returns at once.
  Result<> start_api_server();
  /// Drops all of etcd's history, and gives the revision that is now the oldest.
  net::Task<Result<std::int64_t>> compact();

  /// The sandbox's own access, which the audit log leaves out.
  [[nodiscard]] const Api& api() const { return api_; }

 private:
  [[nodiscard]] std::string file(std::string_view name) const;
  Result<> write_files();
  void start(std::vector<std::string> words);
  [[nodiscard]] std::string etcd_url() const;
  net::Task<Result<std::int64_t>> ask_etcd(std::string path, Json body);
  net::Task<> await_success(std::string path);

  std::string dir_;
  bool fleet_;
  ReservedPort etcd_port_;
  ReservedPort etcd_peer_port_;
  ReservedPort api_port_;
  Api api_;
  std::list<Child> children_;
  std::optional<Child> api_server_;
};

}  // namespace berth::sandbox
