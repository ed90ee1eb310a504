#include "history/access/archive.hpp"

#include "base/text.hpp"
#include "net/loop.hpp"

namespace berth::history {
namespace {

constexpr std::size_t max_reply_bytes = std::size_t{64} << 20U;

Result<Json> answer(Store& store, std::string_view verb, JsonView request, Time now) {
  const auto as_json = [](const auto& value) { return Json(encode(value)); };
  if (verb == "put") return store.put(decode_batch(request), now).transform([] { return Json(JsonObject()); });
  if (verb == "find") return store.find(decode_query(request)).transform(as_json);
  if (verb == "usage") return store.usage(decode_query(request), now).transform(as_json);
  if (verb == "charts") return store.charts(decode_query(request));
  return fail("no such request");
}

}  // namespace

net::Task<Result<Page>> Archive::find(Query query) {
  const auto reply = co_await ask("find", encode(query));
  co_return reply.transform(decode_page);
}

net::Task<Result<Page>> Archive::find_all(Query query, std::int64_t most) {
  Page all;
  do {
    query.limit = std::min(Query::most_records, most - std::ssize(all.records));
    auto page = co_await find(query);
    if (!page) co_return page;
    std::ranges::move(page->records, std::back_inserter(all.records));
    all.cursor = query.cursor = page->cursor;
  } while (!all.cursor.empty() && std::ssize(all.records) < most);
  co_return all;
}

net::Task<Result<Usage>> Archive::usage(Query query) {
  const auto reply = co_await ask("usage", encode(query));
  co_return reply.transform(decode_usage);
}

LocalArchive::LocalArchive(const std::string& location, std::optional<Retention> retention)
    : writing_{std::make_shared<Store>(location, retention)} {
  if (retention && location != in_memory) reading_.emplace(std::make_shared<Store>(location, retention));
}

net::Task<Result<Json>> LocalArchive::ask(std::string verb, JsonObject request) {
  Lane& lane = reading_ && verb != "put" ? *reading_ : writing_;
  const auto reply = std::make_shared<Result<Json>>();
  std::function<void()> work = [reply, store = lane.store, verb = std::move(verb),
                                request = std::make_shared<const Json>(std::move(request)),
                                now = net::wall_time()] { *reply = answer(*store, verb, *request, now); };
  co_await lane.worker.run(std::move(work));
  co_return std::move(*reply);
}

net::Task<Result<Json>> RemoteArchive::ask(std::string verb, JsonObject request) {
  request["tickets"] = to_json(tickets_());
  net::Request call{.method = "POST",
                    .url = formatted("{}/v1/{}", trim(url_, "/"), verb),
                    .headers = {{"content-type", "application/json"}},
                    .body = berth::to_text(std::move(request)),
                    // It is in the cluster, where no proxy for the internet leads.
                    .transport = std::make_shared<const net::Transport>(net::Transport{.proxy = ""}),
                    .max_body = max_reply_bytes};
  const net::Reply reply = co_await http_.send(std::move(call));
  if (!reply) co_return fail(formatted("cannot reach the records at {}: {}", printable(url_), reply.error().message));
  if (!reply->ok()) co_return fail(printable(trim(reply->body)));
  co_return parse_json(reply->body);
}

bool is_http_url(std::string_view location) {
  return location.starts_with("http://") || location.starts_with("https://");
}

Result<> check_location(const std::string& location) {
  if (is_postgres_url(location)) return check_postgres_url(location);
  if (is_http_url(location)) return net::parse_url(location).transform([](const net::Url&) {});
  // A mistyped URL must not become a file's name, which is logged.
  if (location.empty() || location.contains(":/") || location.contains("password="))
    return fail("give a file, or a URL that starts with postgresql://");
  return {};
}

}  // namespace berth::history
