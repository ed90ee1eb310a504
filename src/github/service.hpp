#pragma once

#include "github/account.hpp"
#include "github/poll_limit.hpp"

namespace berth::github {

/// The Actions service's operations. It is a cheap handle: each call takes a copy, so that one in flight keeps its
/// account when the credentials change.
class Service {
 public:
  explicit Service(std::shared_ptr<Account> account) : account_(std::move(account)) {}

  [[nodiscard]] const Access& access() const { return account_->access(); }

  net::Task<Answer<std::int64_t>> find_group(this Service self, std::string name);
  net::Task<Answer<std::optional<ScaleSet>>> find_scale_set(this Service self, std::int64_t group, std::string name);
  net::Task<Answer<std::optional<ScaleSet>>> get_scale_set(this Service self, std::int64_t id);
  /// Creates it, or updates it if it has an ID.
  net::Task<Answer<ScaleSet>> save_scale_set(this Service self, ScaleSet set);
  net::Task<Answer<>> delete_scale_set(this Service self, std::int64_t id);

  net::Task<Answer<Session>> open_session(this Service self, std::int64_t set, std::string owner);
  /// Gives a new queue token, and also resumes an earlier process's session, of which only the ID is known.
  net::Task<Answer<Session>> refresh_session(this Service self, std::int64_t set, Session session);
  net::Task<Answer<>> close_session(this Service self, std::int64_t set, std::string session);

  /// One long poll, never retried here: its capacity may be out of date by then. No message: it expired.
  net::Task<Answer<std::optional<Message>>> poll(this Service self, std::int64_t set, Session session,
                                                 std::int64_t last_message, int capacity,
                                                 Duration limit = PollLimit::first);
  net::Task<Answer<>> acknowledge(this Service self, std::int64_t set, Session session, std::int64_t message);
  /// Returns how many were won.
  net::Task<Answer<int>> acquire(this Service self, std::int64_t set, Session session,
                                 std::vector<std::int64_t> requests);
  /// The jobs that were made available and not acquired.
  net::Task<Answer<std::vector<std::int64_t>>> acquirable_jobs(this Service self, std::int64_t set);

  /// Registers a runner. One of the same name in the same set, left by an earlier attempt, is removed first.
  /// Any other gives `runner_exists`.
  net::Task<Answer<JitConfig>> register_runner(this Service self, std::int64_t set, std::string name,
                                               std::string work_folder);
  /// False if GitHub did not have it. Without an ID it is looked up by name.
  net::Task<Answer<bool>> remove_runner(this Service self, std::int64_t set, std::string name, std::int64_t id);

  /// A GET of the REST API, with the credentials themselves.
  net::Task<Answer<Json>> read(this Service self, std::string doing, std::string path);

 private:
  std::shared_ptr<Account> account_;
};

}  // namespace berth::github
