#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "net/loop.hpp"
#include "net/server.hpp"

namespace berth::test {

/// Runs the loop until the condition holds, which may itself run the loop. False after 30 seconds.
[[nodiscard]] bool eventually(const std::function<bool()>& condition);

net::Response reply(int status, std::string body = "", net::Headers headers = {});
/// In a script: keeps the request open and says nothing.
net::Response silence();

using Script = std::function<net::Response(const net::ServerRequest&)>;
/// The last reply repeats.
Script in_order(std::vector<net::Response> replies);

/// A loopback server that follows a script and keeps what it was asked.
class Server {
 public:
  explicit Server(Script script, const net::ServerOptions& options = {});

  [[nodiscard]] const std::string& url() const { return url_; }
  [[nodiscard]] const std::vector<net::ServerRequest>& requests() const { return requests_; }
  /// That header of each request.
  [[nodiscard]] std::vector<std::string> headers(std::string_view name) const;

 private:
  std::vector<net::ServerRequest> requests_;
  std::string url_;
  std::unique_ptr<net::HttpServer> server_;
};

/// A loopback server that sends any bytes at all, for replies that HttpServer is too well-behaved to give.
class RawServer {
 public:
  struct Bytes {
    std::string text;
    bool hang_up = true;
  };

  /// The script gets the request's line and headers as they were sent.
  explicit RawServer(std::function<Bytes(const std::string&)> script);
  RawServer(const RawServer&) = delete;
  RawServer& operator=(const RawServer&) = delete;
  ~RawServer();

  [[nodiscard]] const std::string& url() const { return url_; }

 private:
  void serve();

  std::function<Bytes(const std::string&)> script_;
  int listener_;
  std::map<int, std::string> received_;
  std::string url_;
  net::Timer timer_;
};

/// A temporary folder, removed with this.
class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  [[nodiscard]] std::string path(std::string_view name) const;
  /// Makes the file, executable, and returns its path.
  std::string write(std::string_view name, std::string_view content);

 private:
  std::string root_;
};

/// Sets an environment variable for as long as this lives.
class Variable {
 public:
  Variable(const char* name, const std::string& value);
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable();

 private:
  const char* name_;
  std::optional<std::string> before_;
};

}  // namespace berth::test
