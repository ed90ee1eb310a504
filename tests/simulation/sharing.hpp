#pragma once

#include <cstdlib>
#include <iostream>

#include <gmock/gmock.h>

#include "base/text.hpp"
#include "tests/simulation/trial.hpp"

namespace berth::test {

inline constexpr Duration poll = 50s;
inline constexpr std::string_view webhook = "demand: {webhook: {secretName: hook}},";

/// Pools with the real operator, default settings and GitHub's real timings. Every promise is checked all along.
class Sharing : public testing::Test {
 public:
  Recipe recipe{.node_cpus = {8}, .mishaps = {.watch_lag = 10ms, .call_time = 10ms, .scheduling_time = 10ms}};
  std::optional<Trial> trial;

  void TearDown() override {
    if (!trial) return;
    if (trial->is_told) std::cout << trial->story;
    EXPECT_EQ(trial->promises().breach.value_or(Breach()).words, "");
    EXPECT_EQ(trial->counts.handed_back, 0);
  }

  PoolRecipe& add_pool(int cpus, std::string_view more = "", std::string team = "") {
    recipe.workload.routes.push_back({recipe.pools.size()});
    return recipe.pools.emplace_back(PoolRecipe{.name = formatted("p{}", recipe.pools.size()),
                                                .runner_cpus = cpus,
                                                .more = std::string(more),
                                                .team = std::move(team)});
  }

  /// They last from half to one and a half times as long. Calls must come in the order of `after`.
  simulate::JobId queue(std::uint32_t pool, Duration after, int count = 1, Duration length = 10s) {
    auto& jobs = recipe.workload.jobs;
    for (int job = 0; job < count; ++job)
      jobs.push_back({trial_start + after, (length / 2) + dice_.up_to(length), pool});
    return static_cast<simulate::JobId>(jobs.size() - 1);
  }

  void start(std::uint64_t seed = 1) {
    trial.emplace(recipe, seed);
    trial->is_told = std::getenv("BERTH_STORY") != nullptr;
    trial->begin_calm();
  }

  void run_until(Duration after) {
    trial->world().agenda.at(trial_start + after, [] {});
    trial->run_for(trial_start + after - trial->world().now());
  }

  /// In seconds, from when it was queued.
  double wait_of(simulate::JobId job) {
    if (!trial->run_for(5h, [&] { return trial->started_at.contains(job); })) return 1e9;
    return std::chrono::duration<double>(trial->started_at[job] - recipe.workload.jobs[job].queued_at).count();
  }

  /// Each pool's jobs, on average over this time from now.
  std::vector<double> mean_jobs(Duration time) {
    std::vector<double> means(recipe.pools.size());
    for (Duration at = 0s; at < time; at += 1s) {
      run_until(trial->world().now() - trial_start + 1s);
      for (std::size_t pool = 0; pool < means.size(); ++pool)
        means[pool] += trial->world().github.statistics(pool).assigned_jobs / static_cast<double>(time / 1s);
    }
    return means;
  }

  std::string granted(std::size_t pool) {
    const Json status = trial->status_of(pool);
    const JsonView condition = JsonView(status)["conditions"].find("type", "RoomGranted");
    return formatted("{}: {}", condition["reason"].view(), condition["message"].view());
  }

 private:
  simulate::Dice dice_{7};
};

}  // namespace berth::test
