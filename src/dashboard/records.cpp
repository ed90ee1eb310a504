#include "dashboard/records.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "history/reports/bill.hpp"
#include "history/reports/reference.hpp"
#include "history/reports/story.hpp"
#include "net/loop.hpp"

namespace berth::dashboard {
namespace {

constexpr std::int64_t jobs_per_page = 50;

net::Response problem(std::string_view words, bool needs_tickets = false) {
  return net::json_response(200, {{"error", trim(words)}, {"needsTickets", needs_tickets}});
}

Result<history::Query> query_for(JsonView asked, const std::optional<history::Reference>& job) {
  history::Query query = job ? job->query() : history::Query{.text = std::string(trim(asked["search"].view()))};
  query.job = asked["job"].string();
  if (!job && query.job.empty())
    query.since = net::wall_time() - std::chrono::days(std::clamp<std::int64_t>(asked["days"].integer(1), 1, 800));
  query.outcome = asked["outcome"].string();
  query.limit = jobs_per_page;
  query.by = {asked["by"].string("repository")};
  if (!std::ranges::contains(history::dimensions(), query.by.front())) return fail("usage cannot be split by that");
  if (query.by.front() == "workflow") query.by = {"repository", "workflow"};
  return query;
}

JsonObject with_tickets(const history::Query& query, JsonView asked) {
  JsonObject question = encode(query);
  question["tickets"] = asked["tickets"].json();
  return question;
}

}  // namespace

net::Task<net::Response> answer_about_records(history::Desk* desk, const history::Prices* prices,
                                              net::ServerRequest request) {
  if (desk == nullptr) co_return problem("this replica is on standby");
  const Json asked = parse_json(request.body).value_or(Json());
  const auto job = history::parse_reference(JsonView(asked)["search"].view());
  if (!job) co_return problem(job.error());
  const auto query = query_for(asked, *job);
  if (!query) co_return problem(query.error());
  const bool is_for_usage = request.path == "/api/usage";
  const std::string verb = is_for_usage ? "usage" : "find";
  auto reply = co_await desk->ask(verb, with_tickets(*query, asked));
  // "2022" looks like a run's ID, and "actions-runner-controller" like a runner's name.
  if (reply && !is_for_usage && *job && (*job)->host.empty() && history::decode_page(*reply).records.empty())
    reply = co_await desk->ask(verb, with_tickets(*query_for(asked, std::nullopt), asked));
  if (!reply) co_return problem(reply.error().body, reply.error().status == 403);

  JsonObject answer;
  JsonArray items;
  if (is_for_usage) {
    const history::Bill bill = make_bill(history::decode_usage(*reply), query->by, prices);
    for (const auto& row : to_rows(bill, 2)) items.emplace_back(to_json(row));
    answer["names"] = bill.by.size();
    answer["isPriced"] = prices != nullptr;
    answer["notes"] = to_json(bill.notes);
  } else {
    const history::Page page = history::decode_page(*reply);
    for (const history::Record& record : page.records)
      items.emplace_back(describe_with_story(record, net::wall_time()));
    answer["more"] = !page.cursor.empty();
  }
  answer["items"] = std::move(items);
  co_return net::json_response(200, answer);
}

}  // namespace berth::dashboard
