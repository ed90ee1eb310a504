// The control plane crashes and forgets its history.
#include <algorithm>

#include "net/files.hpp"
#include "tests/faults/storm.hpp"

namespace berth::e2e {
namespace {

class ClusterFaults : public Storm {
 protected:
  int status_of(std::string_view path) { return api_status(path, net::read_file(file("token")).value()); }

  std::int64_t compact() {
    const Json compacted = control("/etcd/compact");
    return at(compacted, "revision").integer();
  }

  void start_api_server() {
    control("/api-server/start");
    UNDER_LOAD(status_of("/readyz") == 200);
  }

  std::ptrdiff_t pod_lists_by_berth() {
    return std::ranges::count_if(split(net::read_file(file("audit.log")).value(), '\n'), [](const std::string& line) {
      return line.contains(R"("requestURI":"/api/v1/pods?limit=)") && line.contains(R"("userAgent":"berth/)");
    });
  }
};

TEST_F(ClusterFaults, TheApiServerCrashesAndEtcdIsCompacted) {
  // The scheduler backs off too, and may bind nothing for a minute after the API server is back.
  start_storm({.switches = {"assignment-timeout=5m"}, .lease_duration = "10m", .container_jobs = false});
  compact();
  expect_progress();

  // The leader outlasts the outage, and then cannot resume its watches: it has missed a change that etcd forgot.
  const std::ptrdiff_t lists = pod_lists_by_berth();
  leader().cable().unplug();
  patch(kube::nodes, "a", "metadata: {labels: {missed: 'yes'}}");
  control("/api-server/kill");
  const std::int64_t oldest = compact();
  leader().cable().plug_in();
  UNDER_LOAD(offer("linux") == 0);
  start_api_server();
  EXPECT_EQ(status_of(formatted("/api/v1/pods?resourceVersionMatch=Exact&resourceVersion={}", oldest - 1)), 410);
  UNDER_LOAD(pod_lists_by_berth() > lists);
  expect_progress();
  EXPECT_EQ(leases_lost(), 0);

  // Now it outlasts the Lease, so the leader ends and starts again with no API server.
  change_lease_duration("9s");
  expect_progress();
  control("/api-server/kill");
  UNDER_LOAD(leases_lost() > 0);
  start_api_server();
  expect_progress();
}

}  // namespace
}  // namespace berth::e2e
