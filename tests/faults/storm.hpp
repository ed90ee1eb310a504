#pragma once

#include <array>
#include <memory>

#include "tests/e2e/world.hpp"
#include "tests/faults/replica.hpp"

/// As EVENTUALLY, while jobs keep coming and a replica that has lost the Lease is started again.
#define UNDER_LOAD(...) EVENTUALLY(keep_busy(), (__VA_ARGS__))

namespace berth::e2e {

/// Two replicas and two pools with more jobs than room: "linux", and "hooks" with a workflow pod for each job. Every
/// test ends with a check that no job failed and nothing is left, of at least `usual_jobs`.
class Storm : public World {
 protected:
  /// BERTH_FAULT_JOBS sets another number.
  static constexpr int usual_jobs = 225;

  struct Weather {
    Words switches;
    std::string lease_duration = "15s";
    /// The hooks never retry, so without the API server their jobs fail whatever Berth does.
    bool container_jobs = true;
    bool as_app = false;
  };

  void TearDown() override;

  /// Ends when jobs are running, some of which last until the test's end.
  void start_storm(const Weather& weather);
  void keep_busy();
  /// Ends when jobs that had no runner yet have succeeded in every pool.
  void expect_progress();
  /// Stops the load, and ends when only the lasting jobs are left.
  void drain();
  void queue(std::string_view pool, int count, std::string_view duration);

  Replica& leader();
  Replica& standby();
  [[nodiscard]] int leases_lost() const { return leases_lost_; }
  Cable& github_cable() { return *github_cable_; }
  /// Stops both in good order. They start again under load.
  void change_lease_duration(std::string duration);
  /// In Berth's own namespace, where the pool with container hooks cannot reach them.
  void put_credentials(const StringMap& data);
  void use_app();
  /// The status that the API server gives a GET with this token, or 0.
  int api_status(std::string_view path, std::string_view token);
  /// Gives the replicas a new token for the API server, which is good while the Secret of this name exists.
  void issue_cluster_token(const std::string& secret);

 private:
  void finish();
  void expect_clean_world();

  Weather weather_;
  Words pools_;
  std::array<std::unique_ptr<Replica>, 2> replicas_;
  std::unique_ptr<Cable> github_cable_;
  int jobs_ = 0;
  int leases_lost_ = 0;
};

}  // namespace berth::e2e
