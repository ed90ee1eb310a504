#include <sys/resource.h>

#include "cli/commands.hpp"
#include "control/operator.hpp"

namespace berth::cli {
namespace {

/// Over HTTP/1.1 each pool's poll and each watch takes a socket, and the usual soft limit is 1,024.
void raise_file_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

ExitCode run(kube::Config cluster, control::Options options) {
  raise_file_limit();
  control::Operator berth(std::move(options), std::move(cluster));
  const auto outcome = net::run_until_done(berth.run());
  return outcome ? success : complain(failure, outcome.error());
}

}  // namespace berth::cli
