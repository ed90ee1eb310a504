#include "github/service.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace berth::github {
namespace {

using Kind = Error::Kind;

constexpr std::string_view scale_sets = "/_apis/runtime/runnerscalesets";
constexpr std::string_view agents = "/_apis/distributedtask/pools/0/agents";

bool is_absent(const Error& error) {
  return error.kind == Kind::not_found || error.kind == Kind::scale_set_not_found ||
         error.kind == Kind::runner_not_found;
}

/// For a deletion, absence is success.
Answer<> deleted(const Answer<Reply>& reply) {
  if (reply || is_absent(reply.error()) || reply.error().kind == Kind::session_lost) return {};
  return std::unexpected(reply.error());
}

/// An empty or cut-off reply must not read as a list with nothing in it.
Answer<JsonArray> items_of(const Answer<Reply>& reply) {
  if (!reply) return std::unexpected(reply.error());
  const JsonView list(reply->body);
  const JsonView items = list.any_case("value");
  const std::int64_t count = list.any_case("count").integer(items.json().is_array() ? 0 : -1);
  if (items.array().empty() && count != 0) return malformed("list");
  return items.array();
}

/// The filter is checked again here, since what is found may be changed or removed.
Answer<JsonArray> items_named(const Answer<Reply>& reply, std::string_view name) {
  const auto items = items_of(reply);
  if (!items) return items;
  JsonArray named;
  for (const JsonView item : *items) {
    const std::string_view found = item.any_case("name").view();
    if (found.empty() || item.any_case("id").integer() <= 0) return malformed("list");
    if (lowercase(found) == lowercase(name)) named.push_back(item.json());
  }
  return named;
}

std::unexpected<Error> ambiguous(std::string_view what, std::string_view name) {
  return std::unexpected(Error{.message = formatted("there is more than one {} named \"{}\"", what, printable(name))});
}

std::string session_path(std::int64_t set, std::string_view session) {
  return formatted("{}/{}/sessions/{}", scale_sets, set, percent_encode(session));
}

}  // namespace

net::Task<Answer<std::int64_t>> Service::find_group(std::string name) {
  const Service self = *this;
  const auto groups = items_named(
      co_await self.account_->service({.doing = "looking up the runner group",
                                       .target = "/_apis/runtime/runnergroups/?groupName=" + percent_encode(name)}),
      name);
  if (!groups) co_return std::unexpected(groups.error());
  if (groups->empty()) {
    co_return std::unexpected(
        Error{.kind = Kind::not_found, .message = formatted("there is no runner group named \"{}\"", printable(name))});
  }
  if (groups->size() > 1) co_return ambiguous("runner group", name);
  co_return JsonView(groups->front()).any_case("id").integer();
}

net::Task<Answer<std::optional<ScaleSet>>> Service::find_scale_set(std::int64_t group, std::string name) {
  const Service self = *this;
  const auto sets =
      items_named(co_await self.account_->service(
                      {.doing = "looking up the scale set",
                       .target = formatted("{}?runnerGroupId={}&name={}", scale_sets, group, percent_encode(name))}),
                  name);
  if (!sets) co_return std::unexpected(sets.error());
  if (sets->empty()) co_return std::nullopt;
  if (sets->size() > 1) co_return ambiguous("scale set", name);
  co_return decode_scale_set(sets->front());
}

net::Task<Answer<std::optional<ScaleSet>>> Service::get_scale_set(std::int64_t id) {
  const Service self = *this;
  const auto reply = co_await self.account_->service(
      {.doing = "reading the scale set", .target = formatted("{}/{}", scale_sets, id), .scale_set = id});
  if (reply) co_return decode_scale_set(reply->body);
  if (is_absent(reply.error())) co_return std::nullopt;
  co_return std::unexpected(reply.error());
}

net::Task<Answer<ScaleSet>> Service::save_scale_set(ScaleSet set) {
  const Service self = *this;
  const bool is_new = set.id == 0;
  const Call call{.doing = is_new ? "creating the scale set" : "updating the scale set",
                  .method = is_new ? "POST" : "PATCH",
                  .target = is_new ? std::string(scale_sets) : formatted("{}/{}", scale_sets, set.id),
                  .body = encode_scale_set(set),
                  .scale_set = set.id};
  const auto reply = co_await self.account_->service(call);
  co_return reply.and_then([](const Reply& answer) { return decode_scale_set(answer.body); });
}

net::Task<Answer<>> Service::delete_scale_set(std::int64_t id) {
  const Service self = *this;
  co_return deleted(co_await self.account_->service({.doing = "deleting the scale set",
                                                     .method = "DELETE",
                                                     .target = formatted("{}/{}", scale_sets, id),
                                                     .scale_set = id}));
}

net::Task<Answer<Session>> Service::open_session(std::int64_t set, std::string owner) {
  const Service self = *this;
  const auto reply = co_await self.account_->service({.doing = "opening a session",
                                                      .method = "POST",
                                                      .target = formatted("{}/{}/sessions", scale_sets, set),
                                                      .body = JsonObject{{"ownerName", owner}},
                                                      .scale_set = set});
  if (reply) co_return decode_session(reply->body);
  Error error = reply.error();
  if (error.status == 409) error.kind = Kind::session_conflict;
  co_return std::unexpected(error);
}

net::Task<Answer<Session>> Service::refresh_session(std::int64_t set, Session session) {
  const Service self = *this;
  const auto reply = co_await self.account_->service({.doing = "refreshing the session",
                                                      .method = "PATCH",
                                                      .target = session_path(set, session.id),
                                                      .scale_set = set});
  co_return reply.and_then([&](const Reply& answer) { return decode_session(answer.body, session); });
}

net::Task<Answer<>> Service::close_session(std::int64_t set, std::string session) {
  const Service self = *this;
  co_return deleted(co_await self.account_->service({.doing = "closing the session",
                                                     .method = "DELETE",
                                                     .target = session_path(set, session),
                                                     .scale_set = set,
                                                     .retries = 1}));
}

net::Task<Answer<std::optional<Message>>> Service::poll(std::int64_t set, Session session, std::int64_t last_message,
                                                        int capacity, Duration limit) {
  const Service self = *this;
  net::Url url = net::parse_url(session.queue_url).value_or(net::Url());
  if (last_message > 0) net::set_parameter(url, "lastMessageId", std::to_string(last_message));
  const auto reply =
      co_await self.account_->send({.doing = "polling for jobs",
                                    .target = net::to_text(url),
                                    .token = session.queue_token,
                                    .headers = {{"accept", "application/json; api-version=6.0-preview"},
                                                {"X-ScaleSetMaxCapacity", std::to_string(std::max(capacity, 0))}},
                                    .scale_set = set,
                                    .timeout = limit,
                                    .retries = 0});
  if (!reply) co_return std::unexpected(reply.error());
  // GitHub has been seen to end a poll with an empty 200.
  if (reply->body.is_null()) co_return std::nullopt;
  co_return decode_message(reply->body);
}

net::Task<Answer<>> Service::acknowledge(std::int64_t set, Session session, std::int64_t message) {
  const Service self = *this;
  net::Url url = net::parse_url(session.queue_url).value_or(net::Url());
  url.path += formatted("{}{}", url.path.ends_with('/') ? "" : "/", message);
  const auto reply = co_await self.account_->send({.doing = "acknowledging a message",
                                                   .method = "DELETE",
                                                   .target = net::to_text(url),
                                                   .token = session.queue_token,
                                                   .scale_set = set,
                                                   .retries = 1});
  co_return deleted(reply);
}

net::Task<Answer<int>> Service::acquire(std::int64_t set, Session session, std::vector<std::int64_t> requests) {
  const Service self = *this;
  // Not retried here: the room may have gone meanwhile.
  const auto reply = co_await self.account_->service({.doing = "acquiring jobs",
                                                      .method = "POST",
                                                      .target = formatted("{}/{}/acquirejobs", scale_sets, set),
                                                      .body = JsonArray(requests.begin(), requests.end()),
                                                      .token = session.queue_token,
                                                      .scale_set = set,
                                                      .retries = 0});
  // Where GitHub assigns jobs directly, this endpoint does not exist.
  if (!reply && reply.error().kind == Kind::not_found) co_return 0;
  if (reply && reply->body == JsonObject()) co_return 0;
  co_return items_of(reply).transform(
      [&](const JsonArray& won) { return static_cast<int>(std::min(won.size(), requests.size())); });
}

net::Task<Answer<std::vector<std::int64_t>>> Service::acquirable_jobs(std::int64_t set) {
  const Service self = *this;
  const auto reply = co_await self.account_->service({.doing = "listing available jobs",
                                                      .target = formatted("{}/{}/acquirablejobs", scale_sets, set),
                                                      .scale_set = set,
                                                      .retries = 0});
  if (!reply) co_return std::unexpected(reply.error());
  std::vector<std::int64_t> requests;
  for (const JsonView job : JsonView(reply->body).any_case("value").array()) {
    if (const std::int64_t request = job.any_case("runnerRequestId").integer(); request > 0)
      requests.push_back(request);
  }
  co_return requests;
}

net::Task<Answer<JitConfig>> Service::register_runner(std::int64_t set, std::string name, std::string work_folder) {
  Service self = *this;
  const Call call{.doing = "registering a runner",
                  .method = "POST",
                  .target = formatted("{}/{}/generatejitconfig", scale_sets, set),
                  .body = {{"name", name}, {"workFolder", work_folder}},
                  .scale_set = set,
                  .waits_out_limits = false};
  auto reply = co_await self.account_->service(call);
  if (!reply && reply.error().kind == Kind::runner_exists) {
    const auto removed = co_await self.remove_runner(set, name, 0);
    if (!removed)
      co_return std::unexpected(removed.error().kind == Kind::job_still_running ? reply.error() : removed.error());
    reply = co_await self.account_->service(call);
  }
  if (!reply) co_return std::unexpected(reply.error());
  const JsonView answer(reply->body);
  JitConfig config{answer.any_case("runner").any_case("id").integer(), answer.any_case("encodedJITConfig").string()};
  if (config.encoded.empty()) co_return malformed("JIT config");
  co_return config;
}

net::Task<Answer<bool>> Service::remove_runner(std::int64_t set, std::string name, std::int64_t id) {
  const Service self = *this;
  if (id <= 0) {
    const auto found = items_named(
        co_await self.account_->service({.doing = "looking up a runner",
                                         .target = formatted("{}?agentName={}", agents, percent_encode(name)),
                                         .scale_set = set}),
        name);
    if (!found) co_return std::unexpected(found.error());
    // A namesake in another set is somebody else's.
    const auto runner = std::ranges::find_if(
        *found, [set](JsonView each) { return each.any_case("runnerScaleSetId").integer(set) == set; });
    if (runner == found->end()) co_return false;
    id = JsonView(*runner).any_case("id").integer();
  }
  const auto reply = co_await self.account_->service(
      {.doing = "removing a runner", .method = "DELETE", .target = formatted("{}/{}", agents, id), .scale_set = set});
  // Only GitHub's own word says that the runner is gone: a proxy's 404 must not lead to deleting a busy one.
  if (!reply && reply.error().kind != Kind::runner_not_found) co_return std::unexpected(reply.error());
  co_return reply.has_value();
}

net::Task<Answer<Json>> Service::read(std::string doing, std::string path) {
  const Service self = *this;
  const auto reply = co_await self.account_->rest(std::move(doing), path);
  co_return reply.transform([](const Reply& answer) { return answer.body; });
}

}  // namespace berth::github
