#pragma once

#include <array>
#include <memory>

#include <curl/curl.h>

#include "net/client.hpp"
#include "net/loop.hpp"

namespace berth::net {

/// One request as libcurl sees it. Private to the client.
class Transfer {
 public:
  /// `is_open` is the client's fence, which may be empty.
  Transfer(Request request, const std::function<bool()>* is_open);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer();

  static Transfer& of(CURL* handle);

  /// Hands the request to libcurl and waits for its end.
  Task<Reply> perform(CURLM* multi);
  void finish(CURLcode code);

 private:
  static int on_connected(void* self, char* remote_address, char* local_address, int remote_port, int local_port);
  static std::size_t on_header(char* data, std::size_t size, std::size_t count, void* self);
  static std::size_t on_body(char* data, std::size_t size, std::size_t count, void* self);

  Result<> configure();
  Result<> add_header(std::string_view name, std::string_view value);
  void configure_trust(const Transport& transport);
  void configure_route(const Transport& transport, Url& url);
  [[nodiscard]] bool is_fenced_off() const { return *is_open_ && !(*is_open_)(); }
  [[nodiscard]] bool streaming() const { return request_.on_data && response_.ok(); }
  [[nodiscard]] TransportError error() const;

  Request request_;
  const std::function<bool()>* is_open_;
  Response response_;
  CURL* handle_ = curl_easy_init();
  CURLM* multi_ = nullptr;
  curl_slist* headers_ = nullptr;
  curl_slist* connect_to_ = nullptr;
  std::array<char, CURL_ERROR_SIZE> message_{};
  std::optional<CURLcode> code_;
  bool stopped_ = false;
  bool too_large_ = false;
  Signal finished_;
};

}  // namespace berth::net
