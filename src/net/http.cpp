#include "net/http.hpp"

#include <memory>

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <curl/curl.h>

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace berth::net {

std::string_view value_of(const StringMap& map, std::string_view name) {
  const auto found = map.find(name);
  return found == map.end() ? std::string_view() : found->second;
}

Response text_response(int status, std::string text) {
  return {.status = status, .headers = {{"content-type", "text/plain; charset=utf-8"}}, .body = std::move(text)};
}

Response json_response(int status, const Json& body) {
  return {.status = status, .headers = {{"content-type", "application/json"}}, .body = berth::to_text(body)};
}

Result<Url> parse_url(std::string_view text) {
  // People leave quotes and braces unescaped in queries, so only the part before one is parsed strictly.
  text = text.substr(0, text.find('#'));
  const auto question = text.find('?');
  const std::string base(text.substr(0, question));
  // The parser that will also make the request. It would supply slashes that are missing, and skip a third.
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  const auto is_plain = [](char c) { return c > ' ' && c < 0x7F && !std::string_view("\"<>\\^`{|}").contains(c); };
  const auto start = base.find("://");
  if (start != base.find(':') || start == std::string::npos || base.substr(start).starts_with(":///") ||
      !std::ranges::all_of(base, is_plain) ||
      curl_url_set(parsed.get(), CURLUPART_URL, base.c_str(), CURLU_NON_SUPPORT_SCHEME) != CURLUE_OK)
    return fail("not an absolute URL");
  char* host = nullptr;
  curl_url_get(parsed.get(), CURLUPART_HOST, &host, 0);
  const std::unique_ptr<char, decltype(&curl_free)> owned(host, curl_free);
  const std::string rest = base.substr(start + 3);
  const auto path = std::min(rest.find('/'), rest.size());
  Url url{.scheme = lowercase(base.substr(0, start)),
          .authority = rest.substr(0, path),
          .host = lowercase(host != nullptr ? host : ""),
          .path = rest.substr(path)};
  if (url.scheme != "http" && url.scheme != "https") return fail("not an http or https URL");
  if (question == std::string_view::npos) return url;
  for (const char c : text.substr(question + 1)) {
    const bool allowed = is_plain(c) && c != '[' && c != ']';
    url.query += allowed ? std::string(1, c) : percent_encode({&c, 1});
  }
  return url;
}

std::string to_text(const Url& url) {
  return formatted("{}://{}{}{}{}", url.scheme, url.authority, url.path, url.query.empty() ? "" : "?", url.query);
}

StringMap parse_query(std::string_view query) {
  StringMap values;
  const auto decoded = [](std::string_view part) { return percent_decode(absl::StrReplaceAll(part, {{"+", " "}})); };
  for (const std::string_view parameter : absl::StrSplit(query, '&', absl::SkipEmpty())) {
    const std::pair<std::string_view, std::string_view> parts = absl::StrSplit(parameter, absl::MaxSplits('=', 1));
    values[decoded(parts.first)] = decoded(parts.second);
  }
  return values;
}

void set_parameter(Url& url, std::string_view name, std::string_view value) {
  const std::string prefix = percent_encode(name) + "=";
  std::vector<std::string> parameters = split(url.query, '&');
  std::erase_if(parameters, [&](const std::string& old) { return old.empty() || old.starts_with(prefix); });
  parameters.push_back(prefix + percent_encode(value));
  url.query = join(parameters, "&");
}

}  // namespace berth::net
