#include "kube/event.hpp"

#include "base/text.hpp"
#include "kube/resource.hpp"
#include "net/log.hpp"

namespace berth::kube {

net::Task<> record_event(Client* client, Event event) {
  // Events about objects with no namespace belong in the default one.
  const std::string space = JsonView(event.subject)["namespace"].string("default");
  const std::string time = format_time(net::wall_time());
  const Json object{{"metadata", JsonObject{{"generateName", event.name_prefix}}},
                    {"involvedObject", event.subject},
                    {"type", event.warning ? "Warning" : "Normal"},
                    {"reason", event.reason},
                    {"message", printable(event.message, 1000)},
                    {"source", JsonObject{{"component", "berth"}}},
                    {"reportingComponent", "berth"},
                    {"firstTimestamp", time},
                    {"lastTimestamp", time},
                    {"count", 1}};
  const auto sent = co_await client->create(events.collection(space), object);
  if (!sent) log::debug("cannot record an event", {{"namespace", space}, {"error", sent.error().message}});
}

}  // namespace berth::kube
