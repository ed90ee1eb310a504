#include "history/reports/reference.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "model/names.hpp"
#include "net/http.hpp"

namespace berth::history {
namespace {

Result<std::optional<Reference>> parse_run_url(std::string_view text) {
  const auto url = net::parse_url(text.contains("://") ? std::string(text) : formatted("https://{}", text));
  const std::vector<std::string> parts = split(url ? trim(url->path, "/") : "", '/');
  const auto number_after = [&](std::string_view word) {
    const auto found = std::find(parts.begin() + 2, parts.end() - 1, word);
    return found == parts.end() - 1 ? 0 : parse_integer(found[1]).value_or(0);
  };
  if (parts.size() < 5 || parts[2] != "actions" || number_after("runs") <= 0)
    return fail(
        "that is not the URL of a workflow run or a job, such as https://github.com/OWNER/NAME/actions/runs/123");
  return Reference{.host = lowercase(url->authority),
                   .repository = parts[0] + "/" + parts[1],
                   .run = number_after("runs"),
                   .job_number = number_after("job"),
                   .names_attempt = number_after("attempts") != 0};
}

}  // namespace

Result<std::optional<Reference>> parse_reference(std::string_view text) {
  // As a chat or a mail leaves them.
  text = trim(text, " \t\r\n<>\"'.,");
  if (text.contains("://") || text.contains("/actions/")) return parse_run_url(text);
  if (const auto run = parse_integer(text); run > 0) return Reference{.run = *run};
  if (!text.contains("-runner-")) return std::nullopt;
  // As kubectl prints it, or with its namespace.
  text.remove_prefix(text.rfind('/') + 1);
  if (text.ends_with(model::workflow_suffix)) text.remove_suffix(model::workflow_suffix.size());
  return Reference{.runner = lowercase(text)};
}

}  // namespace berth::history
