#include "github/queue_reader.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace berth::github {
namespace {

// A round that fails half way must not cost the next its ETags.
constexpr int most_rounds_unread = 20;

}  // namespace

Answer<> QueueReader::check_limit() {
  while (!counted_.empty() && counted_.front() + 1h <= net::now()) counted_.pop_front();
  const auto refuse = [](std::string words) {
    return std::unexpected(Error{.kind = Error::Kind::rate_limited, .message = std::move(words)});
  };
  if (net::now() < resting_until_) return refuse("the credentials have less than a tenth of their rate limit left");
  if (hourly_limit_ > 0 && std::ssize(counted_) >= hourly_limit_ / part_of_limit)
    return refuse(
        formatted("it has used its {} of the credentials' {} requests an hour", counted_.size(), hourly_limit_));
  return {};
}

net::Task<Answer<>> QueueReader::refresh(Account* account, std::string doing, std::string path, Page* page) {
  page->rounds_unread = 0;
  if (auto allowed = check_limit(); !allowed) co_return allowed;
  co_await net::sleep(request_spacing);
  const auto reply = co_await account->rest(doing, path, page->etag);
  if (reply ? reply->status != 304 : reply.error().status != 0) {
    counted_.push_back(net::now());
    ++counted_in_round_;
  }
  if (!reply) co_return std::unexpected(reply.error());
  const auto number = [&](std::string_view header) { return parse_integer(net::value_of(reply->headers, header)); };
  hourly_limit_ = std::clamp<std::int64_t>(number("x-ratelimit-limit").value_or(hourly_limit_), 0, 1'000'000);
  // A look now and then shows when the limit has been renewed.
  if (number("x-ratelimit-remaining").value_or(hourly_limit_) < hourly_limit_ / 10) resting_until_ = net::now() + 5min;
  if (reply->status == 304) co_return Answer<>();

  const JsonView body(reply->body);
  if (!body["workflow_runs"].json().is_array() && !body["jobs"].json().is_array())
    co_return malformed("reply while " + doing);
  *page = {.etag = std::string(net::value_of(reply->headers, "etag")),
           .has_next = net::value_of(reply->headers, "link").contains("rel=\"next\"")};
  for (const JsonView run : body["workflow_runs"].array()) page->runs.push_back(run["id"].integer());
  for (const JsonView job : body["jobs"].array()) {
    if (job["status"].view() == "queued") page->queued.push_back(job["labels"].strings());
  }
  co_return Answer<>();
}

net::Task<Answer<QueueReader::Page>> QueueReader::list(Account* account, std::string doing, std::string path) {
  Page all{.has_next = true};
  // The link itself is not followed, since it could lead the token anywhere.
  for (int number = 1; number <= most_pages && all.has_next; ++number) {
    const std::string page_path = formatted("{}&per_page=100&page={}", path, number);
    Page& page = pages_[page_path];
    if (const auto read = co_await refresh(account, doing, page_path, &page); !read)
      co_return std::unexpected(read.error());
    all.runs.append_range(page.runs);
    all.queued.append_range(page.queued);
    all.has_next = page.has_next;
  }
  // Part of a queue would pass for all of it.
  if (all.has_next)
    co_return std::unexpected(Error{.message = formatted("{}: there are over {}", doing, most_pages * 100)});
  co_return all;
}

net::Task<Answer<std::vector<JobLabels>>> QueueReader::read(std::shared_ptr<Account> account, std::string repository) {
  std::set<std::int64_t> runs;
  // In this order, a run that starts meanwhile is in one of the two.
  for (const std::string_view status : {"queued", "in_progress"}) {
    const auto listed =
        co_await list(account.get(), "listing the runs of " + repository,
                      formatted("/repos/{}/actions/runs?status={}&exclude_pull_requests=true", repository, status));
    if (!listed) co_return std::unexpected(listed.error());
    runs.insert_range(listed->runs);
  }
  std::vector<JobLabels> queued;
  for (const std::int64_t run : runs) {
    const auto listed = co_await list(account.get(), "listing the jobs of " + repository,
                                      formatted("/repos/{}/actions/runs/{}/jobs?filter=latest", repository, run));
    if (listed) queued.append_range(listed->queued);
    if (!listed && listed.error().kind != Error::Kind::not_found) co_return std::unexpected(listed.error());
  }
  co_return queued;
}

Duration QueueReader::end_round() {
  for (auto& [path, page] : pages_) ++page.rounds_unread;
  std::erase_if(pages_, [](const auto& entry) { return entry.second.rounds_unread > most_rounds_unread; });
  const int counted = std::exchange(counted_in_round_, 0);
  // The first half of its part is for bursts.
  const bool is_sparing = hourly_limit_ > 0 && std::ssize(counted_) * 2 >= hourly_limit_ / part_of_limit;
  return is_sparing ? Duration(2h) * counted * part_of_limit / hourly_limit_ : 0s;
}

}  // namespace berth::github
