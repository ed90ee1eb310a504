#include "control/events.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "net/log.hpp"

namespace berth::control {
namespace {

constexpr Duration cost_of_event = 2s;
constexpr int burst = 50;

}  // namespace

void Events::normal(std::string_view reason, std::string_view message) {
  log::info(message, {{"pool", pool_.text()}, {"reason", reason}});
  record("Normal", reason, message);
}

void Events::warning(std::string_view reason, std::string_view message) {
  log::warning(message, {{"pool", pool_.text()}, {"reason", reason}});
  record("Warning", reason, message);
}

void Events::record(std::string_view type, std::string_view reason, std::string_view message) {
  if (paid_until_ - net::now() >= cost_of_event * burst) return;
  paid_until_ = std::max(paid_until_, net::now()) + cost_of_event;
  const std::string time = format_time(net::wall_time());
  const Json subject{{"apiVersion", model::api_version},
                     {"kind", kind_},
                     {"namespace", pool_.space},
                     {"name", pool_.name},
                     {"uid", uid_}};
  sending_.spawn(send({{"metadata", JsonObject{{"generateName", pool_.name + "-"}}},
                       {"involvedObject", subject},
                       {"type", type},
                       {"reason", reason},
                       {"message", printable(message, 1000)},
                       {"source", JsonObject{{"component", "berth"}}},
                       {"reportingComponent", "berth"},
                       {"firstTimestamp", time},
                       {"lastTimestamp", time},
                       {"count", 1}}));
}

net::Task<> Events::send(Json event) {
  const auto sent = co_await client_->create(kube::events.collection(pool_.space), std::move(event));
  if (!sent) log::debug("cannot record an event", {{"pool", pool_.text()}, {"error", sent.error().message}});
}

}  // namespace berth::control
