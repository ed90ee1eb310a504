#include "control/report/events.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "kube/event.hpp"
#include "net/log.hpp"

namespace berth::control {
namespace {

constexpr Duration cost_of_event = 2s;

}  // namespace

bool EventWriter::record(const Json& subject, bool warning, std::string_view reason, std::string_view message,
                         int reserve) {
  if (paid_until_ - net::now() >= cost_of_event * (burst - reserve)) return false;
  paid_until_ = std::max(paid_until_, net::now()) + cost_of_event;
  sending_.spawn(kube::record_event(client_, {JsonView(subject)["name"].string() + "-", subject, warning,
                                              std::string(reason), std::string(message)}));
  return true;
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
