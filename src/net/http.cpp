#include "net/http.hpp"

#include <boost/url/parse.hpp>
#include <boost/url/parse_query.hpp>
#include <boost/url/url_view.hpp>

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
  const auto parsed = boost::urls::parse_absolute_uri(text.substr(0, question));
  if (!parsed || parsed->encoded_host().empty()) return fail("not an absolute URL");
  Url url{.scheme = lowercase(parsed->scheme()),
          .authority = std::string(parsed->encoded_authority()),
          .host = lowercase(parsed->host()),
          .path = std::string(parsed->encoded_path())};
  if (url.scheme != "http" && url.scheme != "https") return fail("not an http or https URL");
  if (question == std::string_view::npos) return url;
  for (const char c : text.substr(question + 1)) {
    const bool allowed = c > ' ' && c < 0x7F && !std::string_view("\"<>\\^`{|}[]").contains(c);
    url.query += allowed ? std::string(1, c) : percent_encode({&c, 1});
  }
  return url;
}

std::string to_text(const Url& url) {
  return formatted("{}://{}{}{}{}", url.scheme, url.authority, url.path, url.query.empty() ? "" : "?", url.query);
}

StringMap parse_query(std::string_view query) {
  StringMap values;
  const auto parameters = boost::urls::parse_query(query);
  if (!parameters) return values;
  const boost::urls::encoding_opts plus_is_space(true);
  for (const auto& parameter : *parameters) {
    values[parameter.key.decode(plus_is_space)] = parameter.value.decode(plus_is_space);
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
