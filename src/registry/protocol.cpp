#include "registry/protocol.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include <arpa/inet.h>

#include "base/text.hpp"
#include "registry/reference.hpp"

namespace berth::registry {
namespace {

std::string_view take_until(std::string_view& text, std::string_view stops) {
  const std::string_view taken = text.substr(0, text.find_first_of(stops));
  text.remove_prefix(taken.size());
  return taken;
}

void skip(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

std::string take_value(std::string_view& text) {
  if (!text.starts_with('"')) return std::string(take_until(text, ", \t"));
  std::string value;
  for (text.remove_prefix(1); !text.empty() && text[0] != '"'; text.remove_prefix(1)) {
    if (text[0] == '\\' && text.size() > 1) text.remove_prefix(1);
    value += text[0];
  }
  if (!text.empty()) text.remove_prefix(1);
  return value;
}

bool is_index_type(std::string_view type) {
  return type == "application/vnd.oci.image.index.v1+json" ||
         type == "application/vnd.docker.distribution.manifest.list.v2+json";
}

bool is_image_type(std::string_view type) {
  return type == "application/vnd.oci.image.manifest.v1+json" ||
         type == "application/vnd.docker.distribution.manifest.v2+json";
}

/// Docker's type is the older, and some tools leave it out or call the blob plain bytes.
bool is_config_type(std::string_view type) {
  return type == "application/vnd.oci.image.config.v1+json" ||
         type == "application/vnd.docker.container.image.v1+json" || type == "application/octet-stream" || type.empty();
}

Result<Manifest> parse_index(const JsonArray& descriptors) {
  Manifest index;
  for (const JsonView descriptor : descriptors) {
    const std::string_view type = descriptor["mediaType"].view();
    if (!type.empty() && !is_index_type(type) && !is_image_type(type)) continue;
    if (descriptor["annotations"]["vnd.docker.reference.type"]) continue;
    if (!is_config_type(descriptor["artifactType"].view())) continue;
    Manifest::Entry entry{.digest = descriptor["digest"].string()};
    if (!is_digest(entry.digest)) return fail("an entry of the index has no valid digest");
    model::Platform platform = model::decode_platform(descriptor["platform"]);
    if (platform.architecture == "unknown") continue;
    if (!platform.architecture.empty() && !is_index_type(type)) entry.platform = std::move(platform);
    index.entries.push_back(std::move(entry));
  }
  return index;
}

bool is_link_local_v4(std::uint32_t address) {
  constexpr std::uint32_t alibaba_metadata = 0x646464C8;  // 100.100.100.200
  return address >> 16U == 0xA9FE || address == alibaba_metadata;
}

bool is_link_local_v6(const std::array<unsigned char, 16>& bytes) {
  const auto word = [&](std::size_t index) {
    std::uint32_t value = 0;
    std::memcpy(&value, &bytes.at(index * 4), sizeof value);
    return ntohl(value);
  };
  if (word(0) >> 22U == 0xFE80U >> 6U) return true;
  if (word(0) == 0xFD000EC2) return true;  // Amazon's metadata and pod identity services
  // An IPv4 address inside: mapped, compatible or behind NAT64.
  const bool carries_v4 =
      (word(0) == 0 || word(0) == 0x0064FF9B) && word(1) == 0 && (word(2) == 0 || word(2) == 0xFFFF);
  return carries_v4 && is_link_local_v4(word(3));
}

/// The host and port, without a port that the scheme implies.
std::string origin_of(const net::Url& url) {
  std::string authority = lowercase(url.authority);
  const std::string_view implied = url.scheme == "https" ? ":443" : ":80";
  if (authority.ends_with(implied)) authority.resize(authority.size() - implied.size());
  return authority;
}

}  // namespace

std::optional<Challenge> parse_challenge(std::string_view header) {
  std::optional<Challenge> best;
  bool reading_best = false;
  for (skip(header, ", \t"); !header.empty(); skip(header, ", \t")) {
    const std::string word = lowercase(take_until(header, "=, \t"));
    skip(header, " \t");
    if (header.starts_with('=')) {
      skip(header, "= \t");
      std::string value = take_value(header);
      if (reading_best && word == "realm") {
        best->realm = std::move(value);
      } else if (reading_best && word == "service") {
        best->service = std::move(value);
      } else if (reading_best && word == "scope") {
        best->scope = std::move(value);
      }
      continue;
    }
    const bool has_bearer = best && best->scheme == Challenge::Scheme::bearer;
    reading_best = !has_bearer && (word == "bearer" || word == "basic");
    if (reading_best) best = Challenge{word == "bearer" ? Challenge::Scheme::bearer : Challenge::Scheme::basic};
  }
  return best;
}

Result<Manifest> parse_manifest(std::string_view body) {
  const auto parsed = parse_json(body);
  if (!parsed) return fail("the manifest is " + parsed.error());
  const JsonView manifest(*parsed);
  if (manifest["schemaVersion"].integer() == 1) return fail("the manifest has schema 1, which runtimes no longer pull");
  if (manifest["manifests"].json().is_array()) return parse_index(manifest["manifests"].array());
  if (!manifest["config"]) return fail("the manifest has neither a list of manifests nor a config");
  if (!is_config_type(manifest["config"]["mediaType"].view())) return Manifest{.artifact = true};
  if (!is_digest(manifest["config"]["digest"].view())) return fail("the manifest's config has no valid digest");
  return Manifest{.config_digest = manifest["config"]["digest"].string()};
}

Result<std::optional<model::Platform>> parse_config(std::string_view body) {
  const auto parsed = parse_json(body);
  if (!parsed) return fail("the image's config is " + parsed.error());
  model::Platform platform = model::decode_platform(*parsed);
  if (platform.architecture.empty()) return fail("the image's config names no architecture");
  if (platform.architecture == "unknown") return std::nullopt;
  return platform;
}

bool starts_by_itself(std::string_view config) {
  const Json parsed = parse_json(config).value_or(Json());
  const JsonView settings = JsonView(parsed)["config"];
  const std::vector<std::string> command = settings["Cmd"].strings();
  const auto is_shell = [](std::string_view path) {
    const std::string_view name = path.substr(path.rfind('/') + 1);
    return name == "sh" || name == "bash";
  };
  return !settings["Entrypoint"].array().empty() || command.size() > 1 || !std::ranges::all_of(command, is_shell);
}

bool is_link_local(std::string_view host) {
  std::string name = lowercase(trim(host, "[]."));
  name.resize(std::min(name.find('%'), name.size()));
  if (name == "metadata.google.internal" || name == "metadata.goog") return true;
  if (in_addr v4{}; ::inet_aton(name.c_str(), &v4) != 0) return is_link_local_v4(ntohl(v4.s_addr));
  std::array<unsigned char, 16> v6{};
  return ::inet_pton(AF_INET6, name.c_str(), v6.data()) == 1 && is_link_local_v6(v6);
}

Result<> check_destination(const net::Url& url, const std::vector<std::string>& insecure_hosts) {
  // libcurl would decode the one and log in with the other, so the host checked would not be the host reached.
  if (url.authority.find_first_of("%@") != std::string_view::npos)
    return fail("refusing an address with a user name or escapes in it");
  if (is_link_local(url.host)) return fail(formatted("refusing the link-local address {}", url.host));
  const auto listed = [&](const std::string& host) {
    return origin_of({.scheme = "http", .authority = host}) == origin_of(url);
  };
  if (url.scheme == "https" || std::ranges::any_of(insecure_hosts, listed)) return {};
  return fail(
      formatted("refusing plain HTTP to {}, which is not in --insecure-registries", printable(url.authority, 80)));
}

Result<net::Url> resolve_location(const net::Url& base, std::string_view location) {
  if (location.empty()) return fail("no address");
  if (location.starts_with("//")) return net::parse_url(formatted("{}:{}", base.scheme, location));
  if (const auto stop = location.find_first_of(":/?#"); stop != std::string_view::npos && location[stop] == ':')
    return net::parse_url(location);
  std::string folder;
  if (location.starts_with('?')) {
    folder = base.path;
  } else if (!location.starts_with('/')) {
    folder = base.path.empty() ? "/" : base.path.substr(0, base.path.rfind('/') + 1);
  }
  return net::parse_url(formatted("{}://{}{}{}", base.scheme, base.authority, folder, location));
}

bool same_origin(const net::Url& left, const net::Url& right) {
  return left.scheme == right.scheme && origin_of(left) == origin_of(right);
}

}  // namespace berth::registry
