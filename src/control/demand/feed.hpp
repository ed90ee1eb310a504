#pragma once

#include <map>

#include "net/client.hpp"
#include "net/loop.hpp"
#include "plan/jobs/feed.hpp"
#include "plan/jobs/job_ledger.hpp"

namespace berth::control {

struct FeedRow {
  std::string label;
  model::GitHubScope scope;
  int queued = 0;
};

/// The feed's URL with the HUD's `parameters` filled in. Whatever the URL sets itself is kept, but for the age that
/// the second, sharding request asks about.
Result<std::string> feed_query(std::string_view url, std::span<const plan::Candidate> pools, Duration older_than);
Result<std::vector<FeedRow>> parse_feed(std::string_view body);

/// Each row counts for one pool: one whose scope covers it if there is one, else any that has its label.
std::map<model::Key, int> share_out(const std::vector<FeedRow>& rows, std::span<const plan::Candidate> pools);

/// Reads one queue feed for all the pools that name it.
class Feed {
 public:
  static constexpr Duration timeout = 10s;
  static constexpr std::size_t max_reply_bytes = 4'500'000;

  using OnReading = std::function<void(Result<plan::FeedReading>, Duration took)>;

  Feed(net::HttpClient* http, std::string url, std::string token);

  void join(const model::Key& pool, std::shared_ptr<const model::PoolSpec> spec, OnReading on_reading);
  void leave(const model::Key& pool) { members_.erase(pool); }

 private:
  struct Member {
    std::shared_ptr<const model::PoolSpec> spec;
    OnReading on_reading;
  };
  using Members = std::map<model::Key, Member>;

  net::Task<> run();
  net::Task<bool> read_for(Members members);
  net::Task<Result<std::map<model::Key, int>>> fetch(std::vector<plan::Candidate> pools, Duration older_than);

  net::HttpClient* http_;
  std::string url_;
  std::string token_;
  Members members_;
  bool has_newcomer_ = false;
  net::Signal joined_;
  net::Scope running_;
};

}  // namespace berth::control
