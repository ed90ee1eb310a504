#include "model/github_scope.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.hpp"

namespace berth::model {
namespace {

bool is_made_of(std::string_view text, std::string_view punctuation) {
  return !text.empty() && text != "." && text != ".." && std::ranges::all_of(text, [&](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || punctuation.contains(c);
  });
}

std::string_view without_www(std::string_view host) {
  return host == "www.github.com" ? host.substr(4) : host;
}

/// Cuts the address of a page down to the host and the scope, and drops a clone address's ending.
void keep_scope(std::vector<std::string>& parts) {
  if (parts.size() < 3) return;
  constexpr std::array<std::string_view, 7> pages{"actions", "blob", "issues", "pull", "pulls", "settings", "tree"};
  const std::string first = lowercase(parts[1]);
  // GitHub lets nobody have these names.
  if (first == "orgs" || first == "organizations") {
    parts = {parts[0], parts[2]};
  } else if (first == "enterprises") {
    parts.resize(3);
  } else if (parts.size() == 3 || std::ranges::contains(pages, lowercase(parts[3]))) {
    parts.resize(3);
    if (lowercase(parts[2]).ends_with(".git")) parts[2].resize(parts[2].size() - 4);
  }
}

std::string path_of(const GitHubScope& scope) {
  if (!scope.enterprise.empty()) return "enterprises/" + scope.enterprise;
  return scope.repository.empty() ? scope.organization : scope.organization + "/" + scope.repository;
}

}  // namespace

std::string GitHubScope::url() const {
  return formatted("{}://{}/{}", scheme, host, path_of(*this));
}

std::string GitHubScope::identity() const {
  return lowercase(formatted("{}/{}", without_www(host), path_of(*this)));
}

bool GitHubScope::is_hosted() const {
  return without_www(host) == "github.com" || host == "github.localhost" || host.ends_with(".ghe.com");
}

bool GitHubScope::shares_host(const GitHubScope& other) const {
  return without_www(host) == without_www(other.host);
}

bool GitHubScope::covers(const GitHubScope& job) const {
  const auto same = [](std::string_view mine, std::string_view theirs) {
    return mine.empty() || lowercase(mine) == lowercase(theirs);
  };
  return same(enterprise, job.enterprise) && same(organization, job.organization) && same(repository, job.repository);
}

Result<GitHubScope> parse_github_scope(std::string_view url) {
  const auto invalid = [] {
    return fail("must be the URL of an organisation, a repository or an enterprise, such as https://github.com/acme");
  };
  url = url.substr(0, url.find_first_of("?#"));
  const auto separator = url.find("://");
  if (separator == std::string_view::npos) return invalid();
  auto parts = split(trim(url.substr(separator + 3), "/"), '/');
  if (std::ranges::contains(parts, "..")) return invalid();
  keep_scope(parts);
  GitHubScope scope{.scheme = lowercase(url.substr(0, separator)), .host = lowercase(parts[0])};
  if ((scope.scheme != "https" && scope.scheme != "http") || parts.size() < 2 || parts.size() > 3 ||
      !is_made_of(scope.host, ".-:[]") ||
      !std::all_of(parts.begin() + 1, parts.end(), [](const std::string& part) { return is_made_of(part, "._-"); })) {
    return invalid();
  }
  if (parts.size() == 3 && lowercase(parts[1]) == "enterprises") {
    scope.enterprise = parts[2];
  } else {
    scope.organization = parts[1];
    if (parts.size() == 3) scope.repository = parts[2];
  }
  return scope;
}

}  // namespace berth::model
