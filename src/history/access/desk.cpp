#include "history/access/desk.hpp"

#include <algorithm>

#include "history/access/ticket.hpp"
#include "net/loop.hpp"

namespace berth::history {
namespace {

constexpr std::size_t most_tickets = 5000;

std::unexpected<net::Response> refuse(int status, const std::string& words) {
  return std::unexpected(net::text_response(status, words + "\n"));
}

}  // namespace

net::Task<std::expected<Json, net::Response>> Desk::ask(std::string verb, JsonObject request) {
  const std::string key = key_();
  if (key.empty()) co_return refuse(503, "the records' key cannot be read yet");
  const JsonArray& tickets = JsonView(request["tickets"]).array();
  if (tickets.size() > most_tickets) co_return refuse(400, "there are over 5,000 tickets; name a namespace");
  std::vector<std::string> pools;
  for (const JsonView ticket : tickets) {
    if (auto subject = subject_of(key, ticket.view(), net::wall_time())) pools.push_back(std::move(*subject));
  }
  if (pools.empty()) co_return refuse(403, "no ticket is valid: they last two hours, and only while the operator runs");
  if (!std::ranges::contains(pools, the_operator)) {
    if (verb == "put") co_return refuse(403, "only the operator writes records");
    if (!std::ranges::contains(pools, every_record)) request["allowed"] = to_json(pools);
  }
  request.erase("tickets");
  auto reply = co_await archive_->ask(std::move(verb), std::move(request));
  if (!reply) co_return refuse(503, reply.error());
  co_return std::move(*reply);
}

net::Task<net::Response> Desk::answer(net::ServerRequest request) {
  constexpr std::string_view prefix = "/v1/";
  if (request.path == "/healthz") co_return net::text_response(200, "ok\n");
  if (request.method != "POST" || !request.path.starts_with(prefix))
    co_return net::text_response(404, "this serves job records to `berth jobs`\n");
  auto body = parse_json(request.body);
  if (!body || !body->is_object()) co_return net::text_response(400, "the request is not a JSON object\n");
  const auto reply = co_await ask(request.path.substr(prefix.size()), std::move(body->get_object()));
  co_return reply ? net::json_response(200, *reply) : reply.error();
}

}  // namespace berth::history
