#pragma once

#include <deque>

#include "github/account.hpp"

namespace berth::github {

/// The labels that a queued job asks for.
using JobLabels = std::vector<std::string>;

/// Reads repositories' queued jobs from the REST API, for one set of credentials. GitHub has no list of them, so it
/// lists the runs that have not ended, and the jobs of each. A page that has not changed costs none of the rate limit.
class QueueReader {
 public:
  /// Of the credentials' hourly limit, it uses one part in this many, and leaves the last tenth to others.
  static constexpr int part_of_limit = 4;
  /// GitHub's secondary limit is 900 requests a minute.
  static constexpr Duration request_spacing = 100ms;
  /// Of 100 each. GitHub lists no more than 1,000 runs.
  static constexpr int most_pages = 10;

  /// `repository` is OWNER/NAME.
  net::Task<Answer<std::vector<JobLabels>>> read(std::shared_ptr<Account> account, std::string repository);
  /// Forgets the pages that some rounds have not read. Returns how long the round has to have taken, for such
  /// rounds to go on within the limit.
  Duration end_round();

 private:
  struct Page {
    std::string etag;
    std::vector<std::int64_t> runs;
    std::vector<JobLabels> queued;
    bool has_next = false;
    int rounds_unread = 0;
  };

  /// All pages of a list, as one.
  net::Task<Answer<Page>> list(Account* account, std::string doing, std::string path);
  net::Task<Answer<>> refresh(Account* account, std::string doing, std::string path, Page* page);
  [[nodiscard]] Answer<> check_limit();

  std::map<std::string, Page> pages_;
  /// Zero where GitHub names none, as a server of one's own need not.
  std::int64_t hourly_limit_ = 0;
  Time resting_until_;
  /// The requests of the last hour that GitHub has counted, and how many of them were in this round.
  std::deque<Time> counted_;
  int counted_in_round_ = 0;
};

}  // namespace berth::github
