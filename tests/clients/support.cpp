#include "tests/clients/support.hpp"

#include <array>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.hpp"
#include "net/files.hpp"

namespace berth::test {
namespace {

constexpr int silent_status = -1;

net::Task<> run_briefly() {
  co_await net::sleep(5ms);
}

net::Task<net::Response> deliver(net::Response response) {
  net::Signal never;
  if (response.status == silent_status) co_await never.wait();
  co_return response;
}

void require(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
}

}  // namespace

bool eventually(const std::function<bool()>& condition) {
  for (const Time deadline = net::now() + 30s; !condition(); net::run_until_done(run_briefly())) {
    if (net::now() > deadline) return false;
  }
  return true;
}

net::Response reply(int status, std::string body, net::Headers headers) {
  return {.status = status, .headers = std::move(headers), .body = std::move(body)};
}

net::Response silence() {
  return {.status = silent_status};
}

Script in_order(std::vector<net::Response> replies) {
  return [replies = std::move(replies), next = std::size_t{0}](const net::ServerRequest&) mutable {
    return replies[std::min(next++, replies.size() - 1)];
  };
}

Server::Server(Script script, const net::ServerOptions& options) {
  const auto handle = [this, script = std::move(script)](const net::ServerRequest& request) {
    requests_.push_back(request);
    return deliver(script(request));
  };
  server_ = net::HttpServer::listen(options, handle).value();
  url_ = formatted("{}://127.0.0.1:{}", options.certificate.empty() ? "http" : "https", server_->port());
}

std::vector<std::string> Server::headers(std::string_view name) const {
  std::vector<std::string> values;
  values.reserve(requests_.size());
  for (const net::ServerRequest& request : requests_) values.emplace_back(net::value_of(request.headers, name));
  return values;
}

RawServer::RawServer(std::function<Bytes(const std::string&)> script)
    : script_(std::move(script)), listener_(::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t length = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  require(::bind(listener_, generic, length) == 0 && ::listen(listener_, SOMAXCONN) == 0 &&
          ::getsockname(listener_, generic, &length) == 0);
  url_ = formatted("http://127.0.0.1:{}", ntohs(address.sin_port));
  serve();
}

RawServer::~RawServer() {
  for (const auto& [connection, text] : received_) ::close(connection);
  ::close(listener_);
}

void RawServer::serve() {
  if (const int accepted = ::accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC); accepted >= 0) received_[accepted];
  for (auto& [connection, text] : received_) {
    std::array<char, 4096> buffer{};
    const ssize_t count = ::recv(connection, buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (count <= 0) continue;
    text.append(buffer.data(), count);
    if (!text.contains("\r\n\r\n")) continue;
    const Bytes answer = script_(std::exchange(text, ""));
    require(::send(connection, answer.text.data(), answer.text.size(), MSG_NOSIGNAL) >= 0);
    if (answer.hang_up) ::shutdown(connection, SHUT_WR);
  }
  timer_.after(1ms, [this] { serve(); });
}

Folder::Folder() : root_((std::filesystem::temp_directory_path() / "berth-test-XXXXXX").string()) {
  require(::mkdtemp(root_.data()) != nullptr);
}

Folder::~Folder() {
  std::filesystem::remove_all(root_);
}

std::string Folder::path(std::string_view name) const {
  return formatted("{}/{}", root_, name);
}

std::string Folder::write(std::string_view name, std::string_view content) {
  const std::filesystem::path file = path(name);
  std::filesystem::create_directories(file.parent_path());
  require(net::write_file(file, content).has_value());
  std::filesystem::permissions(file, std::filesystem::perms::owner_all);
  return file;
}

Variable::Variable(const char* name, const std::string& value) : name_(name) {
  if (const char* before = std::getenv(name)) before_ = before;
  ::setenv(name, value.c_str(), 1);
}

Variable::~Variable() {
  before_ ? ::setenv(name_, before_->c_str(), 1) : ::unsetenv(name_);
}

}  // namespace berth::test
