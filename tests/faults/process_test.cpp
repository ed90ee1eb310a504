// Faults of Berth's own process and machine.
#include <csignal>

#include "tests/faults/storm.hpp"

namespace berth::e2e {
namespace {

class ProcessFaults : public Storm {
 protected:
  /// The leader's clock less this machine's, as its renewals of the Lease show.
  std::chrono::minutes leaders_skew() {
    for (const JsonView lease : list(kube::leases)) {
      if (lease["metadata"]["name"].view() != "berth") continue;
      const Time renewed = parse_time(lease["spec"]["renewTime"].view()).value();
      return std::chrono::round<std::chrono::minutes>(renewed - net::wall_time());
    }
    return {};
  }
};

TEST_F(ProcessFaults, TheLeaderIsKilledOrPaused) {
  start_storm({.lease_duration = "6s"});

  // The last kill catches a leader that is still adopting what the one before left.
  for (const bool settled : {true, true, false}) {
    if (settled) expect_progress();
    UNDER_LOAD(leader().leads());
    Replica& killed = leader();
    killed.send(SIGKILL);
    ASSERT_EQ(killed.reap(true), 128 + SIGKILL);
    UNDER_LOAD(leader().leads());
  }
  expect_progress();

  // The leader wakes to a world in which all its runners and placeholders have been replaced twice over.
  Replica& paused = leader();
  Replica& successor = standby();
  paused.send(SIGSTOP);
  UNDER_LOAD(successor.leads());
  expect_progress();
  expect_progress();
  const int lost = leases_lost();
  paused.send(SIGCONT);
  UNDER_LOAD(leases_lost() > lost);
  expect_progress();
}

TEST_F(ProcessFaults, ClocksAreWrongAndJump) {
  start_storm({.lease_duration = "9s", .as_app = true});
  standby().skew_clock(-3h);

  for (const std::chrono::minutes skew : {5min, -20min, 180min}) {
    leader().skew_clock(skew);
    UNDER_LOAD(leaders_skew() == skew);
    control("/tokens/expire", "kind: all");
    expect_progress();
  }
  EXPECT_EQ(leases_lost(), 0);

  // Each adopts pods and a Lease whose times are hours from its own.
  for (const std::chrono::minutes skew : {-180min, 180min}) {
    Replica& killed = leader();
    Replica& successor = standby();
    killed.send(SIGKILL);
    killed.reap(true);
    EVENTUALLY(successor.leads());
    UNDER_LOAD(leaders_skew() == skew);
    expect_progress();
  }
}

}  // namespace
}  // namespace berth::e2e
