#pragma once

#include <gmock/gmock.h>

#include "base/text.hpp"
#include "bench/support/contender.hpp"

namespace berth::neighbours {

using namespace bench;
using testing::HasSubstr;

/// Berth on a sandbox with GitHub's real poll, beside a real neighbour. A second pool waits on a full node throughout.
class Beside : public testing::Test {
 public:
  void TearDown() override;

  /// Skips the test unless all these variables are set.
  void start(std::initializer_list<const char*> variables, const Words& switches = {});
  void add_node(std::string_view name, int cpu, std::string_view more = "{}");
  /// With a runner of 1 CPU.
  void add_pool(std::string_view name, std::string_view spec = "{}");
  void apply(std::string_view objects);
  /// From the report, at a JSON pointer; -1 if it is not there.
  std::int64_t figure(std::string_view pointer);
  std::int64_t offer(std::string_view pool) { return figure(formatted("/scaleSets/{}/advertised", pool)); }
  /// The names, but for the second pool's.
  Words nodes(std::string_view selector = "");
  void expect_all_succeed(int jobs, Duration limit = 5min);

  std::optional<Sandbox> box;
  std::unique_ptr<Process> berth;
};

}  // namespace berth::neighbours
