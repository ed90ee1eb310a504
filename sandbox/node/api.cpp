#include "sandbox/node/api.hpp"

#include "base/text.hpp"
#include "net/retry.hpp"

namespace berth::sandbox {
namespace {

constexpr std::size_t max_list_bytes = std::size_t{1} << 30U;

std::pair<std::string, std::string> key_of(JsonView object) {
  return {object["metadata"]["namespace"].string(), object["metadata"]["name"].string()};
}

}  // namespace

std::string ApiReply::message() const {
  return view()["message"].string(formatted("status {}", status));
}

std::string core_path(std::string_view name_space, std::string_view resource, std::string_view name) {
  return formatted("/api/v1/namespaces/{}/{}{}{}", name_space, resource, name.empty() ? "" : "/", name);
}

net::Request Api::request(std::string method, const std::string& path) const {
  net::Headers headers{
      {"Authorization", "Bearer " + token},
      {"User-Agent", "sandbox"},
      {"Content-Type", method == "PATCH" ? "application/strategic-merge-patch+json" : "application/json"}};
  if (!user.empty()) headers["Impersonate-User"] = user;
  return {.method = std::move(method),
          .url = server + path,
          .headers = std::move(headers),
          .transport = transport,
          .max_body = max_list_bytes};
}

net::Task<ApiReply> Api::send(std::string method, std::string path, Json body) const {
  net::Request outgoing = request(std::move(method), path);
  if (!body.is_null()) outgoing.body = to_text(body);
  const net::Reply reply = co_await client->send(std::move(outgoing));
  if (!reply) co_return ApiReply{.body = JsonObject{{"message", reply.error().message}}};
  co_return ApiReply{.status = reply->status, .body = parse_json(reply->body).value_or(Json())};
}

net::Task<ApiReply> Api::insist(std::string method, std::string path, Json body) const {
  net::Backoff backoff(50ms, 2s);
  while (true) {
    ApiReply reply = co_await send(method, path, body);
    if (reply.status != 0 && reply.status != 429 && reply.status < 500) co_return reply;
    co_await net::sleep(backoff.next());
  }
}

Mirror::Mirror(const Api* api, std::string path, Listener listener)
    : api_(api), path_(std::move(path)), listener_(std::move(listener)) {
  scope_.spawn(follow());
}

Object Mirror::find(const std::string& name_space, const std::string& name) const {
  const auto found = objects_.find({name_space, name});
  return found == objects_.end() ? nullptr : found->second;
}

net::Task<> Mirror::follow() {
  while (true) {
    if (version_.empty()) {
      const ApiReply list = co_await api_->insist("GET", path_);
      if (list.ok()) replace_all(list.view()["items"].array());
      version_ = list.view()["metadata"]["resourceVersion"].string();
    }
    net::Request watch = api_->request(
        "GET",
        formatted("{}?watch=true&allowWatchBookmarks=true&timeoutSeconds=600&resourceVersion={}", path_, version_));
    watch.timeout = 11min;
    watch.on_data = [this](std::string_view piece) {
      unread_ += piece;
      // Listeners send requests, which they must not do from inside libcurl.
      if (!reader_.due()) reader_.after(0s, [this] { read_events(); });
      return true;
    };
    const net::Reply reply = co_await api_->client->send(std::move(watch));
    read_events();
    unread_.clear();
    if (reply && reply->status == 410) version_.clear();
    co_await net::sleep(50ms);
  }
}

void Mirror::replace_all(const JsonArray& items) {
  auto missing = objects_;
  for (const Json& item : items) missing.erase(key_of(item));
  for (const auto& [key, object] : missing) store(*object, true);
  for (const Json& item : items) store(item, false);
}

void Mirror::read_events() {
  std::size_t start = 0;
  for (std::size_t end = unread_.find('\n'); end != std::string::npos; end = unread_.find('\n', start)) {
    Json event = parse_json(std::string_view(unread_).substr(start, end - start)).value_or(Json());
    start = end + 1;
    const std::string type = JsonView(event)["type"].string("ERROR");
    version_ = JsonView(event)["object"]["metadata"]["resourceVersion"].string();
    if (type != "ERROR" && type != "BOOKMARK") store(std::move(event.at("object")), type == "DELETED");
  }
  unread_.erase(0, start);
}

void Mirror::store(Json value, bool gone) {
  object_at(value.as_object(), "metadata").erase("managedFields");
  const auto object = std::make_shared<const Json>(std::move(value));
  const Key key = key_of(*object);
  if (const auto old = objects_.extract(key)) {
    const bool replaced =
        JsonView(*old.mapped())["metadata"]["uid"].view() != JsonView(*object)["metadata"]["uid"].view();
    if (replaced) listener_(old.mapped(), true);
  }
  if (!gone) objects_.emplace(key, object);
  listener_(object, gone);
}

}  // namespace berth::sandbox
