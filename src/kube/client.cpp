#include "kube/client.hpp"

#include "base/text.hpp"
#include "base/version.hpp"
#include "net/retry.hpp"

namespace berth::kube {
namespace {

constexpr int max_retries = 5;
/// A page of a list: 250 objects, of which few come near etcd's limit of 1.5 MiB.
constexpr std::size_t max_reply_bytes = std::size_t{256} << 20U;

}  // namespace

Error decode_error(int status, std::string_view body) {
  const Json parsed = parse_json(body).value_or(Json());
  const JsonView fields(parsed);
  const std::string message = printable(fields["message"] ? fields["message"].view() : body, 1000);
  return {.status = status,
          .reason = fields["reason"].string(),
          .message = message.empty() ? formatted("HTTP {}", status) : message};
}

Client::Client(Config config) : server_(config.server), credentials_(std::move(config)) {}

net::Task<Answer> Client::get(std::string path) {
  return send({.url = server_ + path});
}

net::Task<Answer> Client::create(std::string path, Json object) {
  return write("POST", std::move(path), "application/json", std::move(object));
}

net::Task<Answer> Client::merge_patch(std::string path, Json patch) {
  return write("PATCH", std::move(path), "application/merge-patch+json", std::move(patch));
}

net::Task<Answer> Client::strategic_patch(std::string path, Json patch) {
  return write("PATCH", std::move(path), "application/strategic-merge-patch+json", std::move(patch));
}

net::Task<Answer> Client::apply(std::string path, Json object) {
  return write("PATCH", std::move(path) + "?fieldManager=berth&force=true", "application/apply-patch+yaml",
               std::move(object));
}

net::Task<Answer> Client::remove(std::string path, Deletion deletion) {
  JsonObject options{{"propagationPolicy", "Background"}};
  if (!deletion.uid.empty()) options["preconditions"] = JsonObject{{"uid", deletion.uid}};
  if (deletion.at_once) options["gracePeriodSeconds"] = 0;
  return write("DELETE", std::move(path), "application/json", std::move(options));
}

net::Task<Answer> Client::stream(std::string path, Duration timeout, std::function<bool(std::string_view)> on_data) {
  return send({.url = server_ + path, .timeout = timeout, .on_data = std::move(on_data)});
}

net::Task<Answer> Client::write(std::string method, std::string path, std::string content_type, Json body) {
  return send({.method = std::move(method),
               .url = server_ + path,
               .headers = {{"content-type", std::move(content_type)}},
               .body = to_text(body)});
}

net::Task<Answer> Client::send(net::Request request) {
  const bool streaming = static_cast<bool>(request.on_data);
  net::Semaphore::Permit permit;
  if (!streaming) permit = co_await slots_.acquire();
  request.max_body = max_reply_bytes;
  request.headers["accept"] = "application/json";
  request.headers["user-agent"] = formatted("berth/{}", version());

  for (int attempt = 0;; ++attempt) {
    const auto credentials = co_await credentials_.get();
    if (!credentials) co_return std::unexpected(Error{.message = credentials.error()});
    for (const auto& [name, value] : (*credentials)->headers) request.headers[name] = value;
    request.transport = (*credentials)->transport;

    const net::Reply reply = co_await http_.send(request);
    if (!reply) co_return std::unexpected(Error{.message = reply.error().message});
    if (reply->ok() && streaming) co_return Json();
    if (reply->ok()) {
      co_return parse_json(reply->body).transform_error([](const std::string& why) {
        return Error{.message = "the API server's reply is " + why};
      });
    }
    const auto wait = reply->status == 429 || reply->status >= 500 ? net::retry_after(reply->headers, net::wall_time())
                                                                   : std::nullopt;
    if (reply->status == 401) credentials_.distrust(*credentials);
    if (reply->status == 401 && attempt == 0) continue;
    if (!wait || attempt >= max_retries) co_return std::unexpected(decode_error(reply->status, reply->body));
    co_await net::sleep(std::min<Duration>(*wait, 1min) + net::jittered(100ms));
  }
}

}  // namespace berth::kube
