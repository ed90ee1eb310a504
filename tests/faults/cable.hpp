#pragma once

#include <atomic>
#include <string>
#include <thread>

namespace berth::e2e {

/// Carries TCP connections to a server on loopback, and fails as networks do. It has threads of its own, since a
/// test's event loop runs only now and then.
class Cable {
 public:
  explicit Cable(std::string_view server_url);
  Cable(const Cable&) = delete;
  Cable& operator=(const Cable&) = delete;
  ~Cable();

  /// The server's address by way of the cable.
  [[nodiscard]] const std::string& url() const { return url_; }

  /// The connections that are open now never carry anything again, not even their end, as after a NAT has forgotten
  /// them.
  void silence() { ++era_; }
  /// The same for every connection, until it is plugged in again.
  void unplug();
  void plug_in() { unplugged_ = false; }
  /// That many replies break off half way.
  void cut_replies(int count) { cuts_left_ = count; }

  /// The connections that have lost data in silence.
  [[nodiscard]] int silenced() const { return silenced_; }
  [[nodiscard]] int cuts_left() const { return cuts_left_; }

 private:
  void accept_all(const std::stop_token& stop);
  void carry(const std::stop_token& stop, int client, int server);
  /// False if the connection is to end.
  bool pass_on(const std::stop_token& stop, std::string_view bytes, int to, bool is_reply);
  bool takes_cut();

  int listener_;
  int server_port_;
  std::string url_;
  std::atomic<int> era_ = 0;
  std::atomic<bool> unplugged_ = false;
  std::atomic<int> cuts_left_ = 0;
  std::atomic<int> silenced_ = 0;
  std::jthread acceptor_;
};

}  // namespace berth::e2e
