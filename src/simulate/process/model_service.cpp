#include "simulate/process/model_service.hpp"

#include "base/text.hpp"
#include "net/loop.hpp"
#include "simulate/process/call.hpp"

namespace berth::simulate {
namespace {

using github::Answer;
using github::ScaleSet;
using github::Session;
using ErrorKind = github::Error::Kind;

std::unexpected<github::Error> error(ErrorKind kind, std::string message) {
  return std::unexpected(github::Error{.kind = kind, .message = std::move(message)});
}

std::unexpected<github::Error> no_answer() {
  return error(ErrorKind::unavailable, "the call failed");
}

std::unexpected<github::Error> no_session() {
  return error(ErrorKind::session_lost, "there is no such session");
}

/// `effect` gives the Answer.
template <class Effect>
net::Task<std::invoke_result_t<Effect&>> ask(World* world, Effect effect, Duration delay = {}) {
  Call call(world, std::move(effect), delay);
  auto reply = co_await call;
  if (!reply) co_return no_answer();
  co_return std::move(*reply);
}

Answer<Session> session_of(GitHub& github, std::size_t pool) {
  return Session{.id = std::to_string(github.session(pool)), .statistics = github.resume_session(pool)};
}

bool is_open(const GitHub& github, std::size_t pool, const std::string& session) {
  return parse_integer(session) == github.session(pool);
}

/// Abandons the poll unless GitHub has answered it.
class OpenPoll {
 public:
  OpenPoll(World* world, std::size_t pool, int capacity) : world_(world), pool_(pool) {
    world->github.poll(pool, capacity, [this](const model::JobNews* news) {
      if (news != nullptr) message = {world_->github.message_id(pool_), *news};
      is_answered_ = true;
      answered.notify();
    });
  }
  OpenPoll(const OpenPoll&) = delete;
  OpenPoll& operator=(const OpenPoll&) = delete;
  ~OpenPoll() {
    if (!is_answered_) world_->github.abandon_poll(pool_);
  }

  net::Signal answered;
  std::optional<github::Message> message;

 private:
  World* world_;
  std::size_t pool_;
  bool is_answered_ = false;
};

}  // namespace

ScaleSet ModelService::scale_set() const {
  const std::string& name = world_->scenario->pools[pool_].key.name.text();
  return {.id = static_cast<std::int64_t>(pool_) + 1, .name = name, .labels = {name}};
}

net::Task<Answer<std::int64_t>> ModelService::find_group(std::string /*name*/) {
  return ask(world_, [] { return Answer<std::int64_t>(github::default_runner_group); });
}

net::Task<Answer<std::optional<ScaleSet>>> ModelService::find_scale_set(std::int64_t /*group*/, std::string /*name*/) {
  return get_scale_set(scale_set().id);
}

net::Task<Answer<std::optional<ScaleSet>>> ModelService::get_scale_set(std::int64_t /*id*/) {
  return ask(world_, [set = scale_set(), world = world_, pool = pool_] mutable {
    set.statistics = world->github.statistics(pool);
    return Answer<std::optional<ScaleSet>>(std::move(set));
  });
}

net::Task<Answer<ScaleSet>> ModelService::save_scale_set(ScaleSet /*set*/) {
  co_return error(ErrorKind::other, "the model's scale sets cannot be changed");
}

net::Task<Answer<>> ModelService::delete_scale_set(std::int64_t /*id*/) {
  co_return error(ErrorKind::other, "the model's scale sets cannot be deleted");
}

net::Task<Answer<Session>> ModelService::open_session(std::int64_t /*set*/, std::string /*owner*/) {
  return ask(world_, [&github = world_->github, pool = pool_] {
    github.open_session(pool);
    return session_of(github, pool);
  });
}

net::Task<Answer<Session>> ModelService::refresh_session(std::int64_t /*set*/, Session session) {
  return ask(world_, [&github = world_->github, pool = pool_, id = std::move(session.id)] {
    return is_open(github, pool, id) ? session_of(github, pool) : no_session();
  });
}

net::Task<Answer<>> ModelService::close_session(std::int64_t /*set*/, std::string session) {
  return ask(world_, [&github = world_->github, pool = pool_, id = std::move(session)] {
    if (is_open(github, pool, id)) github.end_session(pool);
    return Answer<>();
  });
}

net::Task<Answer<std::optional<github::Message>>> ModelService::poll(std::int64_t /*set*/, Session session,
                                                                     std::int64_t /*last_message*/, int capacity,
                                                                     Duration /*limit*/) {
  if (!is_open(world_->github, pool_, session.id)) co_return no_session();
  OpenPoll open(world_, pool_, capacity);
  co_await open.answered.wait();
  if (const Duration delay = world_->travel_time(); delay > 0s) co_await net::sleep(delay);
  if (world_->dice.chance(world_->mishaps.half_failed_call)) co_return no_answer();
  if (!is_open(world_->github, pool_, session.id)) co_return no_session();
  co_return std::move(open.message);
}

net::Task<Answer<>> ModelService::acknowledge(std::int64_t /*set*/, Session session, std::int64_t message) {
  const bool hangs = world_->dice.chance(world_->mishaps.hung_acknowledgement);
  const auto effect = [&github = world_->github, pool = pool_, id = std::move(session.id), message] {
    if (is_open(github, pool, id) && message == github.message_id(pool)) github.acknowledge(pool);
    return Answer<>();
  };
  return ask(world_, effect, hangs ? world_->dice.up_to(Mishaps::longest_hang) : 0s);
}

net::Task<Answer<int>> ModelService::acquire(std::int64_t /*set*/, Session session,
                                             std::vector<std::int64_t> requests) {
  return ask(world_,
             [&github = world_->github, pool = pool_, id = std::move(session.id), requests = std::move(requests)] {
               return is_open(github, pool, id) ? Answer<int>(github.acquire(pool, requests)) : no_session();
             });
}

net::Task<Answer<std::vector<std::int64_t>>> ModelService::acquirable_jobs(std::int64_t /*set*/) {
  return ask(world_, [&github = world_->github, pool = pool_] {
    Answer<std::vector<std::int64_t>> requests;
    for (const model::JobEvent& event : github.available(pool)) requests->push_back(event.request_id);
    return requests;
  });
}

net::Task<Answer<github::JitConfig>> ModelService::register_runner(std::int64_t /*set*/, std::string name,
                                                                   std::string /*work_folder*/) {
  return ask(world_, [&github = world_->github, pool = pool_, runner = Name(name)] -> Answer<JitConfig> {
    if (const Duration pause = github.count_registration(); pause > 0s)
      return std::unexpected(
          github::Error{.kind = ErrorKind::rate_limited, .message = "too many registrations", .retry_after = pause});
    const auto id = static_cast<std::int64_t>(github.register_runner(pool, runner));
    if (id == 0) return error(ErrorKind::runner_exists, "a busy runner has that name");
    return JitConfig{.runner_id = id};
  });
}

net::Task<Answer<bool>> ModelService::remove_runner(std::int64_t /*set*/, std::string name, std::int64_t id) {
  return ask(world_, [&github = world_->github, pool = pool_, runner = Name(name), id] -> Answer<bool> {
    const plan::Outcome outcome = github.deregister(pool, runner);
    if (!outcome.ok()) return error(ErrorKind::job_still_running, "the runner has a job");
    // Only a look-up by name tells that it had gone.
    return outcome.kind == plan::Outcome::Kind::done || id > 0;
  });
}

}  // namespace berth::simulate
