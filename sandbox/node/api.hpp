#pragma once

#include <functional>
#include <map>

#include "net/client.hpp"
#include "net/loop.hpp"

// The little that the sandbox needs of a Kubernetes client.
namespace berth::sandbox {

using Object = std::shared_ptr<const Json>;

struct ApiReply {
  /// 0 if the server was not reached.
  int status = 0;
  Json body;

  [[nodiscard]] bool ok() const { return status >= 200 && status < 300; }
  [[nodiscard]] JsonView view() const { return body; }
  [[nodiscard]] std::string message() const;
};

struct Api {
  net::HttpClient* client = nullptr;
  std::string server;
  std::string token;
  std::shared_ptr<const net::Transport> transport;
  /// The user to impersonate, if any.
  std::string user;

  [[nodiscard]] net::Request request(std::string method, const std::string& path) const;

  /// PATCH is a strategic merge.
  [[nodiscard]] net::Task<ApiReply> send(std::string method, std::string path, Json body = {}) const;
  /// As `send`, but tries again for as long as the server is busy or out of reach.
  [[nodiscard]] net::Task<ApiReply> insist(std::string method, std::string path, Json body = {}) const;
};

/// "/api/v1/namespaces/NAMESPACE/RESOURCE", with "/NAME" if there is one.
std::string core_path(std::string_view name_space, std::string_view resource, std::string_view name = {});

/// A copy of one kind of object, kept by list and watch.
class Mirror {
 public:
  using Listener = std::function<void(const Object& object, bool gone)>;

  Mirror(const Api* api, std::string path, Listener listener);

  /// Null if there is none. A cluster-scoped object has an empty namespace.
  [[nodiscard]] Object find(const std::string& name_space, const std::string& name) const;
  [[nodiscard]] const auto& objects() const { return objects_; }

 private:
  using Key = std::pair<std::string, std::string>;

  net::Task<> follow();
  void replace_all(const JsonArray& items);
  void read_events();
  void store(Json value, bool gone);

  const Api* api_;
  std::string path_;
  Listener listener_;
  std::map<Key, Object> objects_;
  /// Empty when a list is needed.
  std::string version_;
  std::string unread_;
  net::Timer reader_;
  net::Scope scope_;
};

}  // namespace berth::sandbox
