#pragma once

#include "github/account.hpp"
#include "github/api.hpp"

namespace berth::github {

/// The real Actions service. Each call takes a copy, so that one in flight keeps its account when the credentials
/// change.
class Service final : public Api {
 public:
  explicit Service(std::shared_ptr<Account> account) : account_(std::move(account)) {}

  [[nodiscard]] const std::shared_ptr<Account>& account() const { return account_; }
  [[nodiscard]] const Access& access() const { return account_->access(); }

  net::Task<Answer<std::int64_t>> find_group(std::string name) override;
  net::Task<Answer<std::optional<ScaleSet>>> find_scale_set(std::int64_t group, std::string name) override;
  net::Task<Answer<std::optional<ScaleSet>>> get_scale_set(std::int64_t id) override;
  net::Task<Answer<ScaleSet>> save_scale_set(ScaleSet set) override;
  net::Task<Answer<>> delete_scale_set(std::int64_t id) override;

  net::Task<Answer<Session>> open_session(std::int64_t set, std::string owner) override;
  net::Task<Answer<Session>> refresh_session(std::int64_t set, Session session) override;
  net::Task<Answer<>> close_session(std::int64_t set, std::string session) override;

  net::Task<Answer<std::optional<Message>>> poll(std::int64_t set, Session session, std::int64_t last_message,
                                                 int capacity, Duration limit) override;
  net::Task<Answer<>> acknowledge(std::int64_t set, Session session, std::int64_t message) override;
  net::Task<Answer<int>> acquire(std::int64_t set, Session session, std::vector<std::int64_t> requests) override;
  net::Task<Answer<std::vector<std::int64_t>>> acquirable_jobs(std::int64_t set) override;

  net::Task<Answer<JitConfig>> register_runner(std::int64_t set, std::string name, std::string work_folder) override;
  net::Task<Answer<bool>> remove_runner(std::int64_t set, std::string name, std::int64_t id) override;

  /// A GET of the REST API, with the credentials themselves.
  net::Task<Answer<Json>> read(std::string doing, std::string path);

 private:
  std::shared_ptr<Account> account_;
};

}  // namespace berth::github
