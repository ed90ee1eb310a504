#include "net/hosts.hpp"

#include <algorithm>

#include <boost/asio/ip/network_v4.hpp>
#include <boost/asio/ip/network_v6.hpp>
#include <boost/asio/ip/tcp.hpp>

#include "base/text.hpp"
#include "net/loop.hpp"

namespace berth::net {
namespace {

namespace ip = boost::asio::ip;
using boost::system::error_code;

std::optional<ip::address> as_address(std::string_view text) {
  error_code error;
  const ip::address address = ip::make_address(trim(text, "[]"), error);
  return error ? std::nullopt : std::optional(address);
}

bool is_in_network(const ip::address& address, std::string_view cidr) {
  error_code error;
  if (address.is_v4()) {
    const ip::network_v4 network = ip::make_network_v4(cidr, error);
    return !error && ip::network_v4(address.to_v4(), network.prefix_length()).network() == network.network();
  }
  const ip::network_v6 network = ip::make_network_v6(cidr, error);
  return !error && ip::network_v6(address.to_v6(), network.prefix_length()).network() == network.network();
}

/// The port is empty if there is none. An IPv6 address has one only after brackets.
std::pair<std::string_view, std::string_view> host_and_port(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  const bool has_port = colon != std::string_view::npos && (text.find(':') == colon || text[colon - 1] == ']');
  return has_port ? std::pair(text.substr(0, colon), text.substr(colon + 1)) : std::pair(text, std::string_view());
}

bool names(std::string_view entry, std::string_view host, std::string_view port) {
  if (entry == "*") return true;
  const auto address = as_address(host);
  if (entry.contains('/')) return address && is_in_network(*address, entry);
  auto [name, only_port] = host_and_port(entry);
  if (name.empty() || (!only_port.empty() && only_port != port)) return false;
  if (address) return as_address(name) == address;
  if (name.starts_with("*.")) name.remove_prefix(1);
  // With a dot in front, it means only what is below the name.
  return name.starts_with('.') ? host.ends_with(name) : host == name || host.ends_with(formatted(".{}", name));
}

}  // namespace

Task<std::vector<std::string>> addresses_of(std::string host, Duration patience) {
  struct Answer {
    std::vector<std::string> addresses;
    Signal arrived;
  };
  const auto answer = std::make_shared<Answer>();
  ip::tcp::resolver resolver(io());
  resolver.async_resolve(trim(host, "[]"), "", ip::tcp::resolver::numeric_service,
                         [answer](error_code, const ip::tcp::resolver::results_type& found) {
                           for (const auto& entry : found)
                             answer->addresses.push_back(entry.endpoint().address().to_string());
                           answer->arrived.notify();
                         });
  co_await answer->arrived.wait(patience);
  co_return answer->addresses;
}

bool bypasses_proxy(std::string_view no_proxy, const Url& url) {
  const std::string host = lowercase(url.host);
  std::string_view port = host_and_port(std::string_view(url.authority).substr(url.authority.rfind('@') + 1)).second;
  if (port.empty()) port = url.scheme == "https" ? "443" : "80";
  return std::ranges::any_of(split(lowercase(no_proxy), ','),
                             [&](const std::string& entry) { return names(trim(entry), host, port); });
}

std::string without_wildcards(std::string_view no_proxy) {
  std::vector<std::string> entries;
  for (const std::string& entry : split(no_proxy, ',')) {
    const std::string_view name = trim(entry);
    entries.emplace_back(name.substr(name.starts_with("*.") ? 1 : 0));
  }
  return join(entries, ",");
}

}  // namespace berth::net
