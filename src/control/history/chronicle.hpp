#pragma once

#include "control/history/reruns.hpp"
#include "control/services.hpp"
#include "history/recording/recorder.hpp"

namespace berth::control {

/// Feeds one pool's Recorder, and passes on what comes of it. Nothing here bears on a decision.
class Chronicle {
 public:
  Chronicle(const Services* services, model::Key pool, JsonView object, Journal* events,
            std::function<void()> on_change);

  /// Starts from the book's pods, once the view of the cluster is whole.
  void follow(const plan::PoolState& state);
  void observe(const model::Pod& pod, bool is_listed);
  void forget_pod(const std::string& name);
  void hear(const model::JobNews& news);
  void inherit(const history::Record& record);
  void note_outcome(const plan::Action& action, const plan::Outcome& outcome);
  net::Task<> before_deletion(plan::Retire action, bool was_registered);
  [[nodiscard]] std::vector<history::Record> open_records() const;
  /// Notes what holds the pool back, and adds the way to its records.
  void report(const model::PoolSpec& spec, JsonObject& status);

  void review();
  /// The process ends, or the pool does.
  void stop();
  void finish();
  Reruns& reruns() { return reruns_; }

 private:
  void publish();
  void publish_idle_room();
  [[nodiscard]] history::Record labelled(history::Record record) const;
  [[nodiscard]] std::string budget() const;
  net::Task<> read_use();
  void fetch_log(const model::Key& runner);
  net::Task<> read_log(model::Key runner);

  const Services* services_;
  model::Key key_;
  std::string server_;
  history::Recorder recorder_;
  Reruns reruns_;
  bool is_following_ = false;
  /// They wait for the pods that they name.
  std::vector<history::Record> inherited_;
  Time next_reading_;
  std::size_t reviews_ = 0;
  /// Runners whose logs are being read.
  std::set<Name> logs_due_;
  net::Signal log_read_;
  net::Scope reading_use_;
  net::Scope reading_logs_;
};

}  // namespace berth::control
