#include "control/events.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "net/log.hpp"

namespace berth::control {
namespace {

constexpr Duration cost_of_event = 2s;

}  // namespace

bool EventWriter::record(const Json& subject, bool warning, std::string_view reason, std::string_view message,
                         int reserve) {
  if (paid_until_ - net::now() >= cost_of_event * (burst - reserve)) return false;
  paid_until_ = std::max(paid_until_, net::now()) + cost_of_event;
  const std::string time = format_time(net::wall_time());
  // Events about objects with no namespace belong in the default one.
  sending_.spawn(send(JsonView(subject)["namespace"].string("default"),
                      {{"metadata", JsonObject{{"generateName", JsonView(subject)["name"].string() + "-"}}},
                       {"involvedObject", subject},
                       {"type", warning ? "Warning" : "Normal"},
                       {"reason", reason},
                       {"message", printable(message, 1000)},
                       {"source", JsonObject{{"component", "berth"}}},
                       {"reportingComponent", "berth"},
                       {"firstTimestamp", time},
                       {"lastTimestamp", time},
                       {"count", 1}}));
  return true;
}

net::Task<> EventWriter::send(std::string space, Json event) {
  const auto sent = co_await client_->create(kube::events.collection(space), std::move(event));
  if (!sent) log::debug("cannot record an event", {{"error", sent.error().message}});
}

Events::Events(kube::Client* client, std::string_view kind, const model::Key& pool, std::string_view uid)
    : name_(pool.text()),
      subject_{{"apiVersion", model::api_version},
               {"kind", kind},
               {"namespace", pool.space},
               {"name", pool.name},
               {"uid", uid}},
      writer_(client) {}

void Events::normal(std::string_view reason, std::string_view message) {
  log::info(message, {{"pool", name_}, {"reason", reason}});
  writer_.record(subject_, false, reason, message);
}

void Events::warning(std::string_view reason, std::string_view message) {
  log::warning(message, {{"pool", name_}, {"reason", reason}});
  writer_.record(subject_, true, reason, message);
}

}  // namespace berth::control
