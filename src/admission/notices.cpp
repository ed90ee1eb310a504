#include "admission/notices.hpp"

#include "base/text.hpp"
#include "kube/event.hpp"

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
  sending_.spawn(kube::record_event(
      client_, {"berth-arch-", std::move(subject), true, std::string(reason), std::string(message)}));
}

}  // namespace berth::admission
