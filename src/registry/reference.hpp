#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace berth::registry {

struct Reference {
  /// In lower case, with the port if one was given.
  std::string host;
  std::string repository;
  /// The digest if there is one, else the tag.
  std::string version;

  bool operator==(const Reference&) const = default;
  [[nodiscard]] bool by_digest() const { return version.contains(':'); }
  /// "host/repository".
  [[nodiscard]] std::string name() const { return host + "/" + repository; }
  [[nodiscard]] std::string text() const { return name() + (by_digest() ? "@" : ":") + version; }
  /// Docker Hub serves its API under another name than its images bear.
  [[nodiscard]] std::string api_host() const;
};

/// Normalises as container runtimes do: "nginx" is the tag "latest" of "library/nginx" at Docker Hub.
Result<Reference> parse_reference(std::string_view image);

Result<> check_host(std::string_view host);
bool is_digest(std::string_view text);

/// The kubelet's rule for a key of a Docker config or a provider's pattern: the hosts match part by part, with globs,
/// the ports are equal, and the pattern's path leads the image's. Here it must also end where a part of the path does.
bool matches(std::string_view pattern, const Reference& image);

/// Where to look up the images of matching hosts. Pods keep their image names.
struct Proxy {
  /// A glob.
  std::string pattern;
  std::string host;
  /// Goes before the repository; may be empty.
  std::string path;
};

/// "PATTERN=HOST[/PATH]".
Result<Proxy> parse_proxy(std::string_view text);
/// Each proxy in turn applies to what the earlier ones left.
Reference through_proxies(Reference image, const std::vector<Proxy>& proxies);

}  // namespace berth::registry
