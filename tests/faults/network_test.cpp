// Connections that die without a word.
#include "tests/faults/storm.hpp"

namespace berth::e2e {
namespace {

using NetworkFaults = Storm;

TEST_F(NetworkFaults, TheApiServerFallsSilent) {
  start_storm({});
  Replica& first = leader();
  Replica& second = standby();

  // A new connection would work, so this must not cost the Lease.
  first.cable().silence();
  UNDER_LOAD(first.cable().silenced() >= 2);
  expect_progress();
  EXPECT_EQ(leases_lost(), 0);
  EXPECT_FALSE(second.leads());

  // The leader still reaches GitHub, and has to let go of it unasked.
  first.cable().unplug();
  UNDER_LOAD(second.leads() && leases_lost() == 1);
  expect_progress();
  first.cable().plug_in();
}

TEST_F(NetworkFaults, GitHubFallsSilentOrBreaksOff) {
  start_storm({});
  github_cable().cut_replies(12);
  UNDER_LOAD(github_cable().cuts_left() == 0);
  expect_progress();

  github_cable().silence();
  UNDER_LOAD(github_cable().silenced() >= 2);
  expect_progress();

  // With nothing else going on, only the poll's own time limit can tell.
  drain();
  for (const char* pool : {"linux", "hooks"}) let_polls_pass(pool, 3);
  const int silenced = github_cable().silenced();
  github_cable().silence();
  EVENTUALLY(github_cable().silenced() >= silenced + 2);
  expect_progress();
}

}  // namespace
}  // namespace berth::e2e
