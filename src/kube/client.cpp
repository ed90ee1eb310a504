#include "kube/client.hpp"

#include <boost/json/parse.hpp>

#include "base/text.hpp"
#include "base/version.hpp"
#include "net/redact.hpp"
#include "net/retry.hpp"

namespace berth::kube {
namespace {

constexpr int max_retries = 5;
/// A page of a list: 250 objects, of which few come near etcd's limit of 1.5 MiB.
constexpr std::size_t max_reply_bytes = std::size_t{256} << 20U;

std::string without_deep_values(std::string_view text) {
  std::string shallow;
  std::size_t depth = 0;
  bool quoted = false;
  bool escaped = false;
  for (const char c : text) {
    const bool structural = !quoted;
    if (c == '"' && !escaped) quoted = !quoted;
    escaped = quoted && !escaped && c == '\\';
    if (structural && (c == '{' || c == '[') && ++depth == max_json_depth + 1) shallow += "null";
    if (depth <= max_json_depth) shallow += c;
    if (structural && (c == '}' || c == ']') && depth > 0) --depth;
  }
  return shallow;
}

/// An empty name would turn a request for one object into one for its whole collection.
bool lacks_name(std::string_view path) {
  path = path.substr(0, path.find('?'));
  return path.ends_with('/') || path.contains("//");
}

std::string_view secret_of(const net::Request& request) {
  const std::string_view value = net::value_of(request.headers, "authorization");
  return value.substr(value.find(' ') + 1);
}

Answer decode_success(const net::Response& response) {
  return parse_reply(response.body).transform_error([](const std::string& why) {
    return Error{.message = "the API server's reply is " + why};
  });
}

}  // namespace

Error decode_error(int status, std::string_view body, std::string_view secret) {
  const Json parsed = parse_json(body).value_or(Json());
  const JsonView fields(parsed);
  // Other JSON than a Status may be an object, with a Secret's data in it.
  const bool is_json = trim(body).starts_with('{');
  const std::string message = printable(net::without_secret(is_json ? fields["message"].view() : body, secret), 1000);
  return {.status = status,
          .reason = printable(net::without_secret(fields["reason"].view(), secret), 100),
          .message = message.empty() ? formatted("HTTP {}", status) : message};
}

Result<Json> parse_reply(std::string_view text, const boost::json::storage_ptr& storage) {
  boost::json::parse_options limits;
  limits.max_depth = max_json_depth;
  boost::system::error_code error;
  Json value = boost::json::parse(text, error, storage, limits);
  if (error == boost::json::error::too_deep)
    value = boost::json::parse(without_deep_values(text), error, storage, limits);
  if (error) return fail("not valid JSON: " + error.message());
  if (!value.is_object()) return fail("not an object");
  return value;
}

Client::Client(Config config) : server_(config.server), credentials_(std::move(config)) {}

net::Task<Answer> Client::get(std::string path) {
  return send({.url = server_ + std::move(path)});
}

net::Task<Answer> Client::create(std::string path, Json object, Echo echo) {
  return write("POST", std::move(path), "application/json", std::move(object), echo);
}

net::Task<Answer> Client::merge_patch(std::string path, Json patch, Echo echo) {
  return write("PATCH", std::move(path), "application/merge-patch+json", std::move(patch), echo);
}

net::Task<Answer> Client::strategic_patch(std::string path, Json patch, Echo echo) {
  return write("PATCH", std::move(path), "application/strategic-merge-patch+json", std::move(patch), echo);
}

net::Task<Answer> Client::apply(std::string path, Json object) {
  // An object that several pools apply needs a manager for each, which the path then names.
  if (!path.contains("fieldManager=")) path += path.contains('?') ? "&fieldManager=berth" : "?fieldManager=berth";
  return write("PATCH", path + "&force=true", "application/apply-patch+yaml", std::move(object), Echo::whole);
}

net::Task<Answer> Client::remove(std::string path, Deletion deletion, Echo echo) {
  JsonObject options{{"propagationPolicy", "Background"}};
  if (!deletion.uid.empty()) options["preconditions"] = JsonObject{{"uid", deletion.uid}};
  if (!deletion.version.empty()) object_at(options, "preconditions")["resourceVersion"] = deletion.version;
  if (deletion.at_once) options["gracePeriodSeconds"] = 0;
  return write("DELETE", std::move(path), "application/json", std::move(options), echo);
}

net::Task<Answer> Client::stream(std::string path, Duration timeout, std::function<bool(std::string_view)> on_data) {
  return send({.url = server_ + std::move(path), .timeout = timeout, .on_data = std::move(on_data)});
}

net::Task<Answer> Client::write(std::string method, std::string path, std::string content_type, Json body, Echo echo) {
  net::Request request{.method = std::move(method),
                       .url = server_ + path,
                       .headers = {{"content-type", std::move(content_type)}},
                       .body = to_text(body)};
  if (echo == Echo::metadata)
    request.headers["accept"] = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1, application/json";
  co_return co_await send(std::move(request));
}

net::Task<Answer> Client::send(net::Request request) {
  if (lacks_name(std::string_view(request.url).substr(server_.size()))) {
    co_return std::unexpected(Error{.status = 400, .reason = "BadRequest", .message = "the object's name is empty"});
  }
  const bool streaming = static_cast<bool>(request.on_data);
  net::Semaphore::Permit permit;
  if (!streaming) permit = co_await slots_.acquire();
  request.max_body = max_reply_bytes;
  request.headers.try_emplace("accept", "application/json");
  request.headers["user-agent"] = formatted("berth/{}", version());

  bool renewed = false;
  for (int retries = 0;;) {
    const auto credentials = co_await credentials_.get();
    if (!credentials) co_return std::unexpected(Error{.message = credentials.error()});
    request.headers.erase("authorization");
    for (const auto& [name, value] : (*credentials)->headers) request.headers[name] = value;
    request.repeated_headers = (*credentials)->repeated_headers;
    request.transport = (*credentials)->transport;

    const net::Reply reply = co_await http_.send(request);
    if (!reply) co_return std::unexpected(Error{.message = reply.error().message});
    if (reply->ok() && streaming) co_return Json();
    if (reply->ok()) co_return decode_success(*reply);
    if (reply->status == 401) credentials_.distrust(*credentials);
    if (reply->status == 401 && !std::exchange(renewed, true)) continue;
    const auto wait = reply->status == 429 || reply->status >= 500 ? net::retry_after(reply->headers, net::wall_time())
                                                                   : std::nullopt;
    if (!wait || ++retries > max_retries) {
      co_return std::unexpected(decode_error(reply->status, reply->body, secret_of(request)));
    }
    co_await net::sleep(std::min<Duration>(*wait, 1min) + net::jittered(100ms));
  }
}

}  // namespace berth::kube
