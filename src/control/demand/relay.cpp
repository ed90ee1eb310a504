#include "control/demand/relay.hpp"

#include "net/log.hpp"

namespace berth::control {
namespace {

constexpr std::string_view relayed_header = "x-berth-relayed";
/// GitHub waits 10 s for its answer.
constexpr Duration leader_patience = 3s;
constexpr Duration retry_spacing = 200ms;

std::size_t size_of(const net::ServerRequest& request) {
  std::size_t bytes = sizeof request + request.body.size();
  for (const auto& [name, value] : request.headers) bytes += name.size() + value.size();
  return bytes;
}

}  // namespace

net::Task<std::optional<net::Response>> Relay::pass_on(net::ServerRequest request) {
  if (auto response = wiring_.receive(request)) co_return response;
  const std::string leader = wiring_.leader();
  if (leader.empty() || request.headers.contains(relayed_header)) co_return std::nullopt;

  static const auto no_proxy = std::make_shared<const net::Transport>(net::Transport{.proxy = ""});
  net::Request relayed{.method = "POST",
                       .url = leader,
                       .headers = {{std::string(relayed_header), "true"}},
                       .body = std::move(request.body),
                       .transport = no_proxy,
                       .timeout = leader_patience};
  for (const char* name : {"content-type", "x-github-event", "x-hub-signature-256"}) {
    if (request.headers.contains(name)) relayed.headers[name] = request.headers.at(name);
  }
  const net::Reply reply = co_await http_.send(std::move(relayed));
  if (!reply && net::now() >= next_warning_) {
    log::warning("cannot pass a delivery on to the leader", {{"leader", leader}, {"error", reply.error().message}});
    next_warning_ = net::now() + 1min;
  }
  if (!reply || reply->status >= 500) co_return std::nullopt;
  co_return net::text_response(reply->status, reply->body);
}

net::Task<net::Response> Relay::take(net::ServerRequest request) {
  if (request.method != "POST") co_return net::text_response(405, "deliveries are POSTed\n");
  if (auto response = co_await pass_on(request)) co_return std::move(*response);
  if (!request.headers.contains("x-hub-signature-256"))
    co_return net::text_response(401, "the delivery has no signature\n");
  // Otherwise the replica that relayed it keeps it.
  const bool is_ours = !request.headers.contains(relayed_header) || wiring_.is_starting();
  if (!is_ours || kept_bytes_ + size_of(request) > max_kept_bytes) {
    if (is_ours) wiring_.count("dropped");
    co_return net::text_response(503, "no replica can take the delivery now\n");
  }
  wiring_.count("kept");
  kept_bytes_ += size_of(request);
  kept_.emplace_back(net::now(), std::move(request));
  if (emptying_.empty()) emptying_.spawn(empty_the_queue());
  co_return net::text_response(202, "kept until the pools run; its signature is checked then\n");
}

net::Task<> Relay::empty_the_queue() {
  while (!kept_.empty()) {
    co_await net::sleep(retry_spacing);
    while (!kept_.empty()) {
      if (net::now() - kept_.front().first > max_age) {
        wiring_.count("dropped");
      } else if (!co_await pass_on(kept_.front().second)) {
        break;
      }
      kept_bytes_ -= size_of(kept_.front().second);
      kept_.pop_front();
    }
  }
  emptied_.notify();
}

net::Task<> Relay::drain(Duration patience) {
  for (const Time deadline = net::now() + patience; !kept_.empty() && net::now() < deadline;)
    co_await emptied_.wait(deadline - net::now());
  if (!kept_.empty()) log::warning("no leader has taken the deliveries that were kept", {{"lost", kept_.size()}});
}

}  // namespace berth::control
