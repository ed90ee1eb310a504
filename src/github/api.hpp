#pragma once

#include "github/wire.hpp"
#include "net/task.hpp"

namespace berth::github {

/// What the operator asks of the Actions service. A call that is awaited may outlive the object that made it.
class Api {
 public:
  virtual ~Api() = default;

  virtual net::Task<Answer<std::int64_t>> find_group(std::string name) = 0;
  virtual net::Task<Answer<std::optional<ScaleSet>>> find_scale_set(std::int64_t group, std::string name) = 0;
  virtual net::Task<Answer<std::optional<ScaleSet>>> get_scale_set(std::int64_t id) = 0;
  /// Creates it, or updates it if it has an ID.
  virtual net::Task<Answer<ScaleSet>> save_scale_set(ScaleSet set) = 0;
  virtual net::Task<Answer<>> delete_scale_set(std::int64_t id) = 0;

  virtual net::Task<Answer<Session>> open_session(std::int64_t set, std::string owner) = 0;
  /// Gives a new queue token, and also resumes an earlier process's session, of which only the ID is known.
  virtual net::Task<Answer<Session>> refresh_session(std::int64_t set, Session session) = 0;
  virtual net::Task<Answer<>> close_session(std::int64_t set, std::string session) = 0;

  /// One long poll, never retried here: its capacity may be out of date by then. No message: it expired.
  virtual net::Task<Answer<std::optional<Message>>> poll(std::int64_t set, Session session, std::int64_t last_message,
                                                         int capacity, Duration limit) = 0;
  virtual net::Task<Answer<>> acknowledge(std::int64_t set, Session session, std::int64_t message) = 0;
  /// Returns how many were won.
  virtual net::Task<Answer<int>> acquire(std::int64_t set, Session session, std::vector<std::int64_t> requests) = 0;
  /// The jobs that were made available and not acquired.
  virtual net::Task<Answer<std::vector<std::int64_t>>> acquirable_jobs(std::int64_t set) = 0;

  /// Registers a runner. One of the same name in the same set, left by an earlier attempt, is removed first.
  /// Any other gives `runner_exists`.
  virtual net::Task<Answer<JitConfig>> register_runner(std::int64_t set, std::string name, std::string work_folder) = 0;
  /// False if GitHub did not have it. Without an ID it is looked up by name.
  virtual net::Task<Answer<bool>> remove_runner(std::int64_t set, std::string name, std::int64_t id) = 0;

 protected:
  Api() = default;
  Api(const Api&) = default;
  Api& operator=(const Api&) = default;
};

}  // namespace berth::github
