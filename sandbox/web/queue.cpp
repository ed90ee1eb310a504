// The message queue's endpoints: the long poll and the acknowledgement.

#include <limits>

#include "base/text.hpp"
#include "sandbox/web/endpoints.hpp"
#include "sandbox/web/wire.hpp"

namespace berth::sandbox {
namespace {

/// A poll that ends without an answer, because its client hung up, counts as abandoned.
class OpenPoll {
 public:
  OpenPoll(Broker& broker, Id set, std::int64_t capacity)
      : broker_(broker), set_(set), id_(broker.open_poll(set, capacity, net::now())) {}
  OpenPoll(const OpenPoll&) = delete;
  OpenPoll& operator=(const OpenPoll&) = delete;
  ~OpenPoll() { broker_.close_poll(set_, id_, !answered_, net::now()); }

  /// Only while its session lasts.
  [[nodiscard]] Time expiry() const { return broker_.scale_set(set_)->polls.at(id_).expires_at; }

  Answer answer(net::Response response) {
    answered_ = true;
    return response;
  }

 private:
  Broker& broker_;
  Id set_;
  Id id_;
  bool answered_ = false;
};

net::Task<Answer> poll(Call call, Grant grant) {
  if (call.header("accept") != formatted("application/json; api-version={}", api_version)) {
    co_return call.breach("Accept must be application/json; api-version=6.0-preview");
  }
  const std::int64_t capacity = parse_integer(call.header("x-scalesetmaxcapacity")).value_or(-1);
  if (capacity < 0 || capacity > std::numeric_limits<std::int32_t>::max()) {
    co_return call.breach("X-ScaleSetMaxCapacity must be a number from 0 to 2147483647");
  }
  const Id cursor = parse_integer(call.parameter("lastMessageId")).value_or(0);
  if (cursor <= 0 && call.request.query.contains("lastMessageId")) {
    co_return call.breach("lastMessageId must be above 0, or left out");
  }

  Broker& broker = call.github->broker;
  OpenPoll open(broker, grant.scale_set, capacity);
  const Time expiry = open.expiry();
  while (broker.has_session(grant.scale_set, grant.session)) {
    if (const auto message = broker.next_message(grant.scale_set, cursor)) {
      const std::string acquire_url = call.acquire_url(*broker.scale_set(grant.scale_set));
      co_return open.answer(call.reply(wire::message(*message, acquire_url, broker.settings().key_case)));
    }
    if (net::now() >= expiry) break;
    co_await call.github->changed.wait(expiry - net::now());
  }
  co_return open.answer({.status = 202});
}

Answer acknowledge(const Call& call, const Grant& grant, Id message) {
  if (auto typed = call.require_content_type("application/json"); !typed) return std::unexpected(typed.error());
  const auto acknowledged = call.github->broker.acknowledge(grant.scale_set, message, net::now());
  if (!acknowledged) return std::unexpected(acknowledged.error());
  return net::Response{.status = 204};
}

}  // namespace

net::Task<Answer> answer_queue(Call call) {
  const auto grant = call.authenticate("Bearer", {TokenKind::queue});
  if (!grant) co_return std::unexpected(grant.error());
  if (call.parameter("sessionId") != grant->session || call.parameter("api-version") != api_version) {
    co_return call.breach("the query of the session's queue URL must be kept");
  }
  if (!call.github->broker.has_session(grant->scale_set, grant->session)) {
    co_return refuse(401, "InvalidTokenException", "The token's session has ended.");
  }
  const std::string queue = formatted("{}{}/messages", queue_prefix, grant->scale_set);
  const std::string& path = call.request.path;
  if (call.request.method == "GET" && path == queue) co_return co_await poll(call, *grant);
  if (call.request.method == "DELETE" && path.starts_with(queue + "/")) {
    co_return acknowledge(call, *grant, parse_integer(path.substr(queue.size() + 1)).value_or(0));
  }
  co_return call.breach("no such endpoint", 404);
}

}  // namespace berth::sandbox
