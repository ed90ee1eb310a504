#include "sandbox/web/proxy.hpp"

#include "base/encoding.hpp"

namespace berth::sandbox {

net::Task<net::Response> Proxy::handle(net::ServerRequest request) {
  const std::string& credentials = settings->proxy_credentials;
  if (!credentials.empty() &&
      net::value_of(request.headers, "proxy-authorization") != "Basic " + to_base64(credentials)) {
    ++refused;
    co_return net::Response{.status = 407, .headers = {{"proxy-authenticate", "Basic realm=\"sandbox\""}}};
  }
  const auto url = net::parse_url(request.path);
  const auto site = url && url->scheme == "http" ? sites.find("http://" + url->authority) : sites.end();
  if (site == sites.end()) {
    ++refused;
    co_return net::text_response(403, "this proxy carries only plain HTTP to the sandbox's GitHub and feed\n");
  }
  ++carried;
  request.path = url->path;
  co_return co_await site->second(std::move(request));
}

}  // namespace berth::sandbox
