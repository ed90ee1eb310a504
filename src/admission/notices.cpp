#include "admission/notices.hpp"

#include "base/text.hpp"
#include "net/log.hpp"

namespace berth::admission {
namespace {

constexpr Duration quiet_period = 1min;
constexpr std::size_t max_sending = 16;

}  // namespace

JsonView controller_of(JsonView pod) {
  for (const JsonView owner : pod["metadata"]["ownerReferences"].array()) {
    if (owner["controller"].boolean()) return owner;
  }
  return {};
}

void Notices::warn(const std::string& space, JsonView controller, std::string_view reason, std::string_view message) {
  if (!controller || sending_.size() >= max_sending) return;
  Time& quiet_until = quiet_until_[formatted("{} {} {}", space, printable(controller["uid"].view(), 64), reason)];
  if (net::now() < quiet_until) return;
  quiet_until = net::now() + quiet_period;

  JsonObject subject{{"namespace", space}};
  for (const char* field : {"apiVersion", "kind", "name", "uid"}) subject[field] = controller[field].view();
  const std::string time = format_time(net::wall_time());
  sending_.spawn(send(space, {{"metadata", JsonObject{{"generateName", "berth-arch-"}}},
                              {"involvedObject", subject},
                              {"type", "Warning"},
                              {"reason", reason},
                              {"message", printable(message, 1000)},
                              {"source", JsonObject{{"component", "berth"}}},
                              {"reportingComponent", "berth"},
                              {"firstTimestamp", time},
                              {"lastTimestamp", time},
                              {"count", 1}}));
}

net::Task<> Notices::send(std::string space, Json event) {
  const auto sent = co_await client_->create(kube::events.collection(space), std::move(event));
  if (!sent) log::debug("cannot record an event", {{"namespace", space}, {"error", sent.error().message}});
}

}  // namespace berth::admission
