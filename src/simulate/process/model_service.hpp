#pragma once

#include "github/api.hpp"
#include "simulate/world.hpp"

namespace berth::simulate {

/// The model GitHub, as one pool's credentials reach it. The pool's scale set is there from the start. Unlike the real
/// client, it tries nothing twice.
class ModelService final : public github::Api {
 public:
  template <class T = void>
  using Answer = github::Answer<T>;
  using ScaleSet = github::ScaleSet;
  using Session = github::Session;
  using Message = github::Message;
  using JitConfig = github::JitConfig;

  ModelService(World* world, std::size_t pool) : world_(world), pool_(pool) {}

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

 private:
  [[nodiscard]] ScaleSet scale_set() const;

  World* world_;
  std::size_t pool_;
};

}  // namespace berth::simulate
