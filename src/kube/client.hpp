#pragma once

#include "kube/credentials.hpp"
#include "kube/resource.hpp"

namespace berth::kube {

struct Error {
  /// Zero if the server gave no answer.
  int status = 0;
  std::string reason;
  std::string message;

  [[nodiscard]] bool not_found() const { return status == 404; }
  [[nodiscard]] bool conflict() const { return status == 409; }
  [[nodiscard]] bool over_quota() const { return status == 403 && message.contains("exceeded quota"); }
  /// Asking again will not help until somebody changes something.
  [[nodiscard]] bool refusal() const {
    return status >= 400 && status < 500 && status != 401 && status != 409 && status != 429;
  }
};

using Answer = std::expected<Json, Error>;

/// `secret` is what the request carried, in case the server repeats it.
Error decode_error(int status, std::string_view body, std::string_view secret = {});

/// Reads an object from the API server. What is nested deeper than max_json_depth reads as null: the server stores far
/// deeper values, and one such object must not make a whole list unreadable.
Result<Json> parse_reply(std::string_view text, const boost::json::storage_ptr& storage = {});

/// Talks to the API server. Paths come from Resource and may have a query. A 429 or 5xx that carries Retry-After is
/// tried again up to five times; other failures are the caller's to retry, since only it knows what is still wanted.
class Client {
 public:
  static constexpr int max_concurrent_requests = 64;

  explicit Client(Config config);

  /// How much of a written object is to come back. Less saves both sides time. A collection can only come whole.
  enum class Echo { whole, metadata };

  net::Task<Answer> get(std::string path);
  net::Task<Answer> create(std::string path, Json object, Echo echo = Echo::whole);
  net::Task<Answer> merge_patch(std::string path, Json patch, Echo echo = Echo::whole);
  net::Task<Answer> strategic_patch(std::string path, Json patch, Echo echo = Echo::whole);
  /// Forced server-side apply.
  net::Task<Answer> apply(std::string path, Json object);

  struct Deletion {
    /// With it, another object of the same name is safe: the answer is a conflict.
    std::string uid;
    bool at_once = false;
    /// The same for one that has changed since this resourceVersion.
    std::string version;
  };
  net::Task<Answer> remove(std::string path, Deletion deletion, Echo echo = Echo::whole);

  /// A GET whose body goes to `on_data` as it arrives. See net::Request::on_data.
  net::Task<Answer> stream(std::string path, Duration timeout, std::function<bool(std::string_view)> on_data);

  void fence(std::function<bool()> is_open) { http_.fence(std::move(is_open)); }
  [[nodiscard]] const std::string& server() const { return server_; }

 private:
  net::Task<Answer> write(std::string method, std::string path, std::string content_type, Json body, Echo echo);
  net::Task<Answer> send(net::Request request);

  std::string server_;
  Credentials credentials_;
  net::HttpClient http_;
  net::Semaphore slots_{max_concurrent_requests};
};

}  // namespace berth::kube
