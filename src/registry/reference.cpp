#include "registry/reference.hpp"

#include <algorithm>

#include <fnmatch.h>

#include "base/text.hpp"

namespace berth::registry {
namespace {

constexpr std::string_view hub = "docker.io";
constexpr std::string_view lower_or_digit = "abcdefghijklmnopqrstuvwxyz0123456789";
constexpr std::size_t max_name_bytes = 255;
constexpr std::size_t max_tag_bytes = 128;

bool only(std::string_view text, std::string_view characters) {
  return !text.empty() && text.find_first_not_of(characters) == std::string_view::npos;
}

std::string fold_hub(std::string host) {
  return host == "index.docker.io" || host == "registry-1.docker.io" ? std::string(hub) : std::move(host);
}

/// The host's name, and the port with its colon.
std::pair<std::string_view, std::string_view> split_port(std::string_view host) {
  const auto colon = host.ends_with(']') ? std::string_view::npos : host.rfind(':');
  return {host.substr(0, colon), colon == std::string_view::npos ? "" : host.substr(colon)};
}

bool is_path_part(std::string_view part) {
  if (part.empty() || !lower_or_digit.contains(part.front()) || !lower_or_digit.contains(part.back())) return false;
  for (auto start = part.find_first_not_of(lower_or_digit); start != std::string_view::npos;) {
    const auto end = part.find_first_of(lower_or_digit, start);
    const std::string_view separator = part.substr(start, end - start);
    if (separator != "." && separator != "_" && separator != "__" && !only(separator, "-")) return false;
    start = part.find_first_not_of(lower_or_digit, end);
  }
  return true;
}

Result<> check_path(std::string_view path) {
  if (path.size() > max_name_bytes) return fail(formatted("the repository is longer than {} bytes", max_name_bytes));
  if (lowercase(path) != path) return fail("the repository must be in lower case");
  if (!path.empty() && std::ranges::all_of(split(path, '/'), is_path_part)) return {};
  return fail("each part of the repository must be letters and digits, joined by '.', '_' or '-'");
}

bool is_tag(std::string_view tag) {
  return tag.size() <= max_tag_bytes && only(lowercase(tag), "abcdefghijklmnopqrstuvwxyz0123456789_.-") &&
         tag[0] != '.' && tag[0] != '-';
}

bool glob(std::string_view pattern, std::string_view text) {
  return ::fnmatch(std::string(pattern).c_str(), std::string(text).c_str(), 0) == 0;
}

Result<Reference> parse(std::string_view text) {
  Reference image{.host = std::string(hub), .version = "latest"};
  const auto at = text.find('@');
  const std::string_view digest = at == std::string_view::npos ? "" : text.substr(at + 1);
  if (at != std::string_view::npos && !is_digest(digest))
    return fail("the digest must be sha256: and 64 hexadecimal digits");
  text = text.substr(0, at);

  if (const auto slash = text.find('/'); slash != std::string_view::npos) {
    const std::string_view first = text.substr(0, slash);
    if (first.find_first_of(".:") != std::string_view::npos || first == "localhost" || lowercase(first) != first) {
      if (const auto checked = check_host(first); !checked) return fail(checked.error());
      image.host = fold_hub(lowercase(first));
      text.remove_prefix(slash + 1);
    }
  }
  if (const auto colon = text.find(':'); colon != std::string_view::npos) {
    image.version = text.substr(colon + 1);
    if (!is_tag(image.version)) return fail("the tag must be 1 to 128 letters, digits, '_', '.' or '-'");
    text = text.substr(0, colon);
  }
  image.repository = formatted("{}{}", image.host == hub && !text.contains('/') ? "library/" : "", text);
  if (const auto checked = check_path(image.repository); !checked) return fail(checked.error());
  if (!digest.empty()) image.version = digest;
  return image;
}

}  // namespace

std::string Reference::api_host() const {
  return host == hub ? "registry-1.docker.io" : host;
}

Result<Reference> parse_reference(std::string_view image) {
  if (image.contains("://")) return fail("not a valid image name: leave out the scheme");
  return parse(image).transform_error([](const std::string& why) { return "not a valid image name: " + why; });
}

Result<> check_host(std::string_view host) {
  const std::string lower = lowercase(host);
  const auto [name, port] = split_port(lower);
  const auto is_label = [](std::string_view label) {
    return only(label, "abcdefghijklmnopqrstuvwxyz0123456789-") && label.front() != '-' && label.back() != '-';
  };
  const bool named = name.starts_with('[') && name.ends_with(']')
                         ? only(name.substr(1, name.size() - 2), "0123456789abcdef:")
                         : !name.empty() && std::ranges::all_of(split(name, '.'), is_label);
  const bool ported =
      port.empty() || (only(port.substr(1), "0123456789") && parse_integer(port.substr(1)).value_or(65536) <= 65535);
  if (named && ported && host.size() <= max_name_bytes) return {};
  return fail(formatted("\"{}\" is not a host, with or without a port", printable(host, 80)));
}

bool is_digest(std::string_view text) {
  const std::size_t digits = text.starts_with("sha256:") ? 64 : text.starts_with("sha512:") ? 128 : 0;
  return digits > 0 && text.size() == 7 + digits && only(text.substr(7), "0123456789abcdef");
}

bool matches(std::string_view pattern, const Reference& image) {
  if (const auto scheme = pattern.find("://"); scheme != std::string_view::npos) pattern.remove_prefix(scheme + 3);
  const auto slash = std::min(pattern.find('/'), pattern.size());
  const std::string host = fold_hub(lowercase(pattern.substr(0, slash)));
  std::string_view path = pattern.substr(slash);
  // `docker login` writes the API's version into the key.
  if (path.starts_with("/v1/") || path.starts_with("/v2/")) path.remove_prefix(3);
  path = trim(path, "/");
  if (!path.empty() && !(image.repository + "/").starts_with(formatted("{}/", path))) return false;

  const auto [wanted_name, wanted_port] = split_port(host);
  const auto [name, port] = split_port(image.host);
  return wanted_port == port &&
         (wanted_name == name || std::ranges::equal(split(wanted_name, '.'), split(name, '.'), glob));
}

Result<Proxy> parse_proxy(std::string_view text) {
  const auto equals = text.find('=');
  if (equals == 0 || equals == std::string_view::npos)
    return fail(formatted("\"{}\" is not PATTERN=HOST", printable(text, 80)));
  const std::string_view target = text.substr(equals + 1);
  const auto slash = target.find('/');
  Proxy proxy{.pattern = fold_hub(lowercase(text.substr(0, equals))), .host = lowercase(target.substr(0, slash))};
  if (slash != std::string_view::npos) proxy.path = trim(target.substr(slash), "/");
  return check_host(proxy.host)
      .and_then([&] { return proxy.path.empty() ? Result<>() : check_path(proxy.path); })
      .transform([&] { return proxy; });
}

Reference through_proxies(Reference image, const std::vector<Proxy>& proxies) {
  for (const Proxy& proxy : proxies) {
    if (proxy.pattern != image.host && !glob(proxy.pattern, image.host)) continue;
    image.host = proxy.host;
    if (!proxy.path.empty()) image.repository.insert(0, proxy.path + "/");
  }
  return image;
}

}  // namespace berth::registry
