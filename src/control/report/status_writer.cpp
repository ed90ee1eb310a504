#include "control/report/status_writer.hpp"

#include "net/log.hpp"
#include "net/retry.hpp"

namespace berth::control {

net::Task<> expire_statuses(kube::Client* client, std::vector<std::string> object_paths) {
  const Json patch{{"status", JsonObject{{"validUntil", format_time(net::wall_time())}}}};
  for (const std::string& path : object_paths) {
    const auto answer = co_await client->merge_patch(path + "/status", patch);
    if (!answer && !answer.error().not_found())
      log::warning("cannot mark the status as old", {{"object", path}, {"error", answer.error().message}});
  }
}

StatusWriter::StatusWriter(kube::Client* client, std::string path, std::string uid, Json stored, Source source,
                           std::optional<SignOfLife> sign)
    : client_(client),
      path_(std::move(path)),
      uid_(std::move(uid)),
      written_(std::move(stored)),
      source_(std::move(source)),
      sign_(std::move(sign)) {}

Json StatusWriter::next_status() const {
  Json status = source_(written_);
  if (!sign_ || !status.is_object()) return status;
  JsonObject& fields = status.get_object();
  fields["lease"] = expires() ? Json() : Json(sign_->lease);
  fields["validUntil"] = expires() ? JsonView(written_)["validUntil"].json() : Json();
  // Any write renews it, but the time alone is no news until a renewal is due.
  if (expires() && (status != written_ || !renewal_.due()))
    fields["validUntil"] = format_time(net::wall_time() + sign_->validity);
  return status;
}

void StatusWriter::stop() {
  source_ = nullptr;
  writing_.cancel();
}

void StatusWriter::touch() {
  if (!source_) return;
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
    Json status = next_status();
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
      if (expires()) renewal_.after(sign_->validity / 2, [this] { touch(); });
      // One more round, so that the next write keeps its distance.
      ++touches_;
    }
    pause = spacing;
    stored_touches_ = reflected;
    stored_.notify();
  }
}

}  // namespace berth::control
