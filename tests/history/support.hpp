#pragma once

#include <cstdlib>
#include <filesystem>

#include <gmock/gmock.h>

#include "base/text.hpp"
#include "base/yaml.hpp"
#include "history/record.hpp"
#include "net/loop.hpp"
#include "net/process.hpp"

namespace berth::history {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

inline constexpr Time monday = std::chrono::sys_days(std::chrono::year(2026) / 1 / 5);

inline model::Resources amounts(std::string_view text) {
  const Json list = parse_yaml(text).value();
  return model::Resources::from_json(list);
}

/// It waits 10 s, and runs for an hour on 2 CPUs and 4Gi, a quarter of its node.
inline Record finished_job(int number, Time queued_at = monday, const std::string& pool = "lab/ci/linux") {
  const std::string runner = formatted("linux-runner-{:05}", number);
  return {.pool = pool,
          .job = formatted("job-{}", number),
          .server = "https://github.test",
          .repository = "acme/widgets",
          .workflow_ref = "acme/widgets/.github/workflows/ci.yml@refs/heads/main",
          .name = "build",
          .event = "push",
          .run = 1000 + number,
          .runner = runner,
          .queued_at = queued_at,
          .assigned_at = queued_at + 1s,
          .bound_at = queued_at + 2s,
          .running_at = queued_at + 5s,
          .started_at = queued_at + 10s,
          .ended_at = queued_at + 10s + 1h,
          .pods = {{"runner", runner, "a", {"kind=spot", amounts("{cpu: 2, memory: 4Gi}"), 0.25}}},
          .outcome = Outcome::succeeded,
          .is_confirmed = true};
}

inline net::CommandOutput run(std::vector<std::string> words) {
  const auto output = net::run_until_done(
      net::run_command({.words = std::move(words), .timeout = 300s, .errors = net::Errors::captured}));
  return output ? *output : net::CommandOutput{-1, output.error()};
}

class Folder {
 public:
  Folder() { EXPECT_NE(::mkdtemp(path_.data()), nullptr); }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() { std::filesystem::remove_all(path_); }

  [[nodiscard]] std::string operator/(std::string_view name) const { return formatted("{}/{}", path_, name); }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "berth-history.XXXXXX";
};

}  // namespace berth::history
