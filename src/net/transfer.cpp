#include "net/transfer.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include <netdb.h>

#include "base/text.hpp"
#include "net/files.hpp"
#include "net/hosts.hpp"

namespace berth::net {
namespace {

curl_socket_t open_checked_socket(void* request, curlsocktype /*purpose*/, curl_sockaddr* address) {
  std::array<char, NI_MAXHOST> host{};
  const bool is_named =
      ::getnameinfo(&address->addr, address->addrlen, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST) == 0;
  if (!is_named || static_cast<Request*>(request)->is_forbidden(host.data())) return CURL_SOCKET_BAD;
  return ::socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

constexpr long connect_timeout_ms = 10'000;
constexpr long keepalive_seconds = 15;

/// The machine's own roots. libcurl's built-in path points into the environment that it was built in.
const std::string& system_roots_file() {
  static const std::string path = []() -> std::string {
    if (const char* chosen = std::getenv("SSL_CERT_FILE")) return chosen;
    for (const char* file : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                             "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
      if (read_file(file)) return file;
    }
    return {};
  }();
  return path;
}

void set_blob(CURL* handle, CURLoption option, std::string pem) {
  curl_blob blob{.data = pem.data(), .len = pem.size(), .flags = CURL_BLOB_COPY};
  curl_easy_setopt(handle, option, &blob);
}

bool is_loopback(std::string_view host) {
  return host == "localhost" || host == "[::1]" ||
         (host.starts_with("127.") && host.find_first_not_of("0123456789.") == std::string_view::npos);
}

std::string_view no_proxy_variable() {
  const char* list = std::getenv("NO_PROXY");
  if (list == nullptr || *list == 0) list = std::getenv("no_proxy");
  return list != nullptr ? list : "";
}

/// A name such as ".." would turn a request for an object into one for its parent.
bool has_dot_segment(std::string_view path) {
  return std::ranges::any_of(split(path, '/'), [](const std::string& part) { return part == "." || part == ".."; });
}

TransportError fenced_off() {
  return {.message = "this process may no longer send requests"};
}

}  // namespace

Transfer::Transfer(Request request, const std::function<bool()>* is_open)
    : request_(std::move(request)), is_open_(is_open) {}

Transfer::~Transfer() {
  if (multi_ != nullptr) curl_multi_remove_handle(multi_, handle_);
  curl_easy_cleanup(handle_);
  curl_slist_free_all(headers_);
  curl_slist_free_all(connect_to_);
}

Transfer& Transfer::of(CURL* handle) {
  Transfer* transfer = nullptr;
  curl_easy_getinfo(handle, CURLINFO_PRIVATE, &transfer);
  return *transfer;
}

Task<Reply> Transfer::perform(CURLM* multi) {
  if (is_fenced_off()) co_return std::unexpected(fenced_off());
  if (const auto configured = configure(); !configured) {
    co_return std::unexpected(TransportError{TransportError::Kind::invalid, configured.error()});
  }
  if (const CURLMcode code = curl_multi_add_handle(multi, handle_); code != CURLM_OK) {
    co_return std::unexpected(TransportError{TransportError::Kind::network, curl_multi_strerror(code)});
  }
  multi_ = multi;
  while (!code_) co_await finished_.wait();
  if (*code_ != CURLE_OK && !stopped_) co_return std::unexpected(error());
  co_return std::move(response_);
}

void Transfer::finish(CURLcode code) {
  code_ = code;
  finished_.notify();
}

Result<> Transfer::add_header(std::string_view name, std::string_view value) {
  const std::string line = formatted("{}: {}", name, value);
  if (line.find_first_of(std::string_view("\r\n\0", 3)) != std::string::npos) {
    return fail(formatted("the {} header would hold a line break", printable(name, 60)));
  }
  headers_ = curl_slist_append(headers_, line.c_str());
  return {};
}

Result<> Transfer::configure() {
  auto url = parse_url(request_.url);
  if (!url) return fail(url.error());
  if (has_dot_segment(url->path)) return fail(R"(the URL's path has a "." or ".." segment)");
  request_.repeated_headers.append_range(request_.headers);
  for (const auto& [name, value] : request_.repeated_headers) {
    if (auto added = add_header(name, value); !added) return added;
  }
  headers_ = curl_slist_append(headers_, "Expect:");

  static const Transport plain;
  configure_trust(request_.transport ? *request_.transport : plain);
  configure_route(request_.transport ? *request_.transport : plain, *url);
  curl_easy_setopt(handle_, CURLOPT_URL, to_text(*url).c_str());
  curl_easy_setopt(handle_, CURLOPT_HTTPHEADER, headers_);
  if (request_.is_forbidden != nullptr) {
    curl_easy_setopt(handle_, CURLOPT_OPENSOCKETFUNCTION, &open_checked_socket);
    curl_easy_setopt(handle_, CURLOPT_OPENSOCKETDATA, &request_);
  }
  if (request_.method != "GET") curl_easy_setopt(handle_, CURLOPT_CUSTOMREQUEST, request_.method.c_str());
  if (request_.method == "HEAD") {
    curl_easy_setopt(handle_, CURLOPT_NOBODY, 1L);
  } else if (!request_.body.empty() || (request_.method != "GET" && request_.method != "DELETE")) {
    curl_easy_setopt(handle_, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request_.body.size()));
    curl_easy_setopt(handle_, CURLOPT_POSTFIELDS, request_.body.c_str());
  }
  // To libcurl zero means no limit.
  curl_easy_setopt(handle_, CURLOPT_TIMEOUT_MS, std::max<long>(request_.timeout.count(), 1));
  curl_easy_setopt(handle_, CURLOPT_CONNECTTIMEOUT_MS, connect_timeout_ms);
  curl_easy_setopt(handle_, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(handle_, CURLOPT_TCP_KEEPIDLE, keepalive_seconds);
  curl_easy_setopt(handle_, CURLOPT_TCP_KEEPINTVL, keepalive_seconds);
  // A burst should share one HTTP/2 connection, not open one for each request. Plain HTTP is never multiplexed.
  curl_easy_setopt(handle_, CURLOPT_PIPEWAIT, url->scheme == "https" ? 1L : 0L);
  curl_easy_setopt(handle_, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  curl_easy_setopt(handle_, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle_, CURLOPT_ERRORBUFFER, message_.data());
  curl_easy_setopt(handle_, CURLOPT_PRIVATE, this);
  curl_easy_setopt(handle_, CURLOPT_PREREQFUNCTION, &on_connected);
  curl_easy_setopt(handle_, CURLOPT_PREREQDATA, this);
  curl_easy_setopt(handle_, CURLOPT_HEADERFUNCTION, &on_header);
  curl_easy_setopt(handle_, CURLOPT_HEADERDATA, this);
  curl_easy_setopt(handle_, CURLOPT_WRITEFUNCTION, &on_body);
  curl_easy_setopt(handle_, CURLOPT_WRITEDATA, this);
  return {};
}

void Transfer::configure_trust(const Transport& transport) {
  if (!system_roots_file().empty()) {
    curl_easy_setopt(handle_, CURLOPT_CAINFO, system_roots_file().c_str());
    curl_easy_setopt(handle_, CURLOPT_PROXY_CAINFO, system_roots_file().c_str());
  }
  if (!transport.ca.empty()) {
    // A blob stands in for CAINFO, so roots that are to stay go into it.
    static const std::string system_roots = read_file(system_roots_file()).value_or("");
    const std::string roots = transport.keep_system_roots ? transport.ca + "\n" + system_roots : transport.ca;
    set_blob(handle_, CURLOPT_CAINFO_BLOB, roots);
    if (transport.keep_system_roots) set_blob(handle_, CURLOPT_PROXY_CAINFO_BLOB, roots);
    curl_easy_setopt(handle_, CURLOPT_CAINFO, nullptr);
    curl_easy_setopt(handle_, CURLOPT_CAPATH, nullptr);
  }
  if (transport.skip_verification) {
    curl_easy_setopt(handle_, CURLOPT_SSL_VERIFYPEER, 0L);
    curl_easy_setopt(handle_, CURLOPT_SSL_VERIFYHOST, 0L);
  }
  if (!transport.client_certificate.empty()) {
    set_blob(handle_, CURLOPT_SSLCERT_BLOB, transport.client_certificate);
    set_blob(handle_, CURLOPT_SSLKEY_BLOB, transport.client_key);
  }
}

void Transfer::configure_route(const Transport& transport, Url& url) {
  if (transport.proxy) {
    curl_easy_setopt(handle_, CURLOPT_PROXY, bypasses_proxy(transport.no_proxy, url) ? "" : transport.proxy->c_str());
    curl_easy_setopt(handle_, CURLOPT_NOPROXY, "");
  } else if (is_loopback(url.host) || bypasses_proxy(no_proxy_variable(), url)) {
    curl_easy_setopt(handle_, CURLOPT_PROXY, "");
  }
  if (!transport.server_name.empty() && url.scheme == "https") {
    // libcurl verifies the URL's host, so name that host and connect to the real one.
    const bool has_port = url.authority.contains(':') && !url.authority.ends_with(']');
    connect_to_ = curl_slist_append(nullptr, formatted("::{}{}", url.authority, has_port ? "" : ":443").c_str());
    curl_easy_setopt(handle_, CURLOPT_CONNECT_TO, connect_to_);
    headers_ = curl_slist_append(headers_, ("Host: " + url.authority).c_str());
    url.authority = transport.server_name + (has_port ? url.authority.substr(url.authority.rfind(':')) : "");
  }
}

/// The last moment before the request leaves. Connecting, or a pause of the process, may have outlasted the fence.
int Transfer::on_connected(void* self, char* /*remote_address*/, char* /*local_address*/, int /*remote_port*/,
                           int /*local_port*/) {
  return static_cast<Transfer*>(self)->is_fenced_off() ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

std::size_t Transfer::on_header(char* data, std::size_t size, std::size_t count, void* self) {
  auto& transfer = *static_cast<Transfer*>(self);
  const std::string_view line = trim({data, size * count});
  if (line.starts_with("HTTP/")) {
    transfer.response_.headers.clear();  // those of an interim reply
  } else if (const auto colon = line.find(':'); colon != std::string_view::npos) {
    transfer.response_.headers[lowercase(line.substr(0, colon))] = trim(line.substr(colon + 1));
  } else if (line.empty()) {
    long status = 0;
    curl_easy_getinfo(transfer.handle_, CURLINFO_RESPONSE_CODE, &status);
    transfer.response_.status = static_cast<int>(status);
    if (transfer.streaming()) transfer.stopped_ = !transfer.request_.on_data({});
  }
  return transfer.stopped_ ? CURL_WRITEFUNC_ERROR : size * count;
}

std::size_t Transfer::on_body(char* data, std::size_t size, std::size_t count, void* self) {
  auto& transfer = *static_cast<Transfer*>(self);
  const std::string_view piece(data, size * count);
  if (transfer.streaming()) {
    transfer.stopped_ = !transfer.request_.on_data(piece);
  } else if (transfer.response_.body.size() + piece.size() > transfer.request_.max_body) {
    transfer.too_large_ = true;
  } else {
    transfer.response_.body += piece;
  }
  return transfer.stopped_ || transfer.too_large_ ? CURL_WRITEFUNC_ERROR : piece.size();
}

TransportError Transfer::error() const {
  using enum TransportError::Kind;
  if (too_large_) return {too_large, formatted("the reply is larger than {} bytes", request_.max_body)};
  // libcurl may quote an address, with its password or query.
  const std::string_view detail = message_.data();
  const bool safe = !detail.empty() && !detail.contains("://") && !detail.contains('@');
  std::string message = printable(safe ? detail : curl_easy_strerror(*code_));
  switch (*code_) {
    case CURLE_OPERATION_TIMEDOUT:
      return {timeout, std::move(message)};
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CACERT_BADFILE:
      return {certificate, std::move(message)};
    case CURLE_ABORTED_BY_CALLBACK:
      return fenced_off();
    case CURLE_URL_MALFORMAT:
      return {invalid, std::move(message)};
    default:
      return {network, std::move(message)};
  }
}

}  // namespace berth::net
