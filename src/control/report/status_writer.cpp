#include "control/report/status_writer.hpp"

#include "net/log.hpp"
#include "net/retry.hpp"

namespace berth::control {

StatusWriter::StatusWriter(kube::Client* client, std::string path, std::string uid, Json stored, Source source)
    : client_(client),
      path_(std::move(path)),
      uid_(std::move(uid)),
      written_(std::move(stored)),
      source_(std::move(source)) {}

void StatusWriter::touch() {
  ++touches_;
  if (writing_.empty()) writing_.spawn(net::keep_running([this] { return run(); }));
}

net::Task<> StatusWriter::flush() {
  touch();
  const std::uint64_t wanted = urgent_touches_ = touches_;
  hurried_.notify();
  while (stored_touches_ < wanted) co_await stored_.wait();
}

net::Task<> StatusWriter::run() {
  net::Backoff backoff(200ms, 10s);
  // Most changes come in flurries, and some undo themselves.
  Duration pause = 100ms;
  // A write that has failed may have taken effect.
  bool is_unsure = false;
  while (stored_touches_ < touches_) {
    if (urgent_touches_ > stored_touches_) pause = 0s;
    co_await hurried_.wait(pause);
    const std::uint64_t reflected = touches_;
    Json status = source_(written_);
    if (status != written_ || is_unsure) {
      const Json patch{{"metadata", JsonObject{{"uid", uid_}}}, {"status", status}};
      const auto answer = co_await client_->merge_patch(path_ + "/status", patch);
      is_unsure = !answer && !answer.error().not_found();
      if (is_unsure) {
        log::warning("cannot write the status", {{"object", path_}, {"error", answer.error().message}});
        co_await net::sleep(backoff.next());
        continue;
      }
      written_ = std::move(status);
      backoff.reset();
      // One more round, so that the next write keeps its distance.
      ++touches_;
    }
    pause = spacing;
    stored_touches_ = reflected;
    stored_.notify();
  }
}

}  // namespace berth::control
