#include "cli/history/source.hpp"

#include <cstdlib>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "cli/flags.hpp"
#include "cli/status/pools.hpp"
#include "history/access/ticket.hpp"
#include "model/schema.hpp"
#include "net/files.hpp"
#include "net/loop.hpp"

namespace berth::cli {
namespace {

/// A Service's name resolves only in the cluster, so the API server passes the request on.
class ProxiedArchive final : public history::Archive {
 public:
  ProxiedArchive(std::unique_ptr<kube::Client> client, std::string path, std::vector<std::string> tickets)
      : client_(std::move(client)), path_(std::move(path)), tickets_(std::move(tickets)) {}

  net::Task<Result<Json>> ask(std::string verb, JsonObject request) override {
    request["tickets"] = to_json(tickets_);
    auto answer = co_await client_->create(path_ + verb, std::move(request));
    if (!answer) co_return fail("cannot read the records: " + answer.error().message);
    co_return std::move(*answer);
  }

 private:
  std::unique_ptr<kube::Client> client_;
  std::string path_;
  std::vector<std::string> tickets_;
};

Result<Duration> parse_age(std::string_view text) {
  const auto days = text.ends_with('d') ? parse_integer(text.substr(0, text.size() - 1)) : std::nullopt;
  if (days >= 0 && days <= 36'500) return std::chrono::days(*days);
  const auto age = parse_duration(text);
  if (!age || *age < 0s)
    return fail(formatted("\"{}\" is not a length of time such as 90m, 24h or 30d", printable(text, 40)));
  return age;
}

Flag moment_flag(std::string name, std::string help, std::optional<Time>* target) {
  return {.names = std::move(name),
          .value_name = "WHEN",
          .help = std::move(help),
          .take = [target](const std::string& text) -> Result<> {
            *target = parse_time(text).or_else([&] { return parse_time(text + "T00:00:00Z"); });
            if (const auto age = parse_age(text)) *target = net::wall_time() - *age;
            if (*target) return {};
            return fail(
                formatted("\"{}\" is not an age such as 24h or 30d, a date such as 2026-03-01, or a time such as "
                          "2026-03-01T08:00:00Z",
                          printable(text, 40)));
          }};
}

net::Task<Result<std::vector<Json>>> read_accesses(kube::Client* client, history::Query query) {
  std::vector<Json> accesses;
  const auto add = [&](JsonView pool) {
    accesses.push_back({{"name", pool["metadata"]["name"].json()}, {"history", pool["status"]["history"].json()}});
  };
  const auto listed = co_await list_each(client, kube::runner_pools.collection(query.space), add);
  if (listed) co_return accesses;
  if (listed.error().status == 403 && !query.space.empty() && !query.pool.empty()) {
    const kube::Answer pool = co_await client->get(kube::runner_pools.object({query.space, query.pool}));
    if (pool) add(*pool);
    if (pool) co_return accesses;
  }
  const std::string_view hint =
      listed.error().status == 403 && query.space.empty() ? "; try one namespace, with -n" : "";
  co_return fail(formatted("cannot list runnerpools at {}: {}{}", client->server(), listed.error().message, hint));
}

}  // namespace

Flag history_flag(std::string help, std::string* location) {
  if (const char* given = std::getenv("BERTH_HISTORY")) *location = given;
  return {.names = "--history",
          .value_name = "FILE|URL",
          .help = std::move(help),
          .take = [location](const std::string& text) {
            *location = text;
            return history::check_location(text);
          }};
}

Flag reading_history_flag(std::string* location) {
  return history_flag("A SQLite file or a postgresql:// URL; by default $BERTH_HISTORY, or else ask the operator",
                      location);
}

void add_retention_flags(Command& command, Duration* age, std::int64_t* records) {
  command.add({.names = "--history-keep",
               .value_name = "DURATION",
               .help = "How long job records are kept",
               .shown_default = formatted("{}d", *age / 24h),
               .take = [age](const std::string& text) {
                 return parse_age(text).and_then([&](Duration given) -> Result<> {
                   *age = given;
                   // A record that went while its job ran would come back, and be charged twice.
                   return given < 7 * 24h ? Result<>(fail("must be at least 7d, since a job can last six days"))
                                          : Result<>();
                 });
               }});
  command.add(integer_flag("--history-max-records", "The most job records that are kept", 1, records));
}

void add_period_flags(Command& command, history::Query* query, const std::string& usual_since) {
  Flag since =
      moment_flag("--since", "From this long ago, such as 24h or 30d, or from this date or time in UTC", &query->since);
  since.shown_default = usual_since;
  query->since = net::wall_time() - parse_age(usual_since).value();
  command.add(std::move(since));
  command.add(moment_flag("--until", "Up to then, in the same words. A date means its start, so that day is left out",
                          &query->until));
}

Flag prices_flag(std::string name, std::optional<history::Prices>* prices) {
  return {.names = std::move(name),
          .value_name = "FILE",
          .help = "Hourly prices by resource or node label, as YAML",
          .take = [prices](const std::string& path) -> Result<> {
            if (path.empty()) return {};
            const auto text = net::read_file(path);
            if (!text) return fail(text.error());
            const auto read = history::parse_prices(*text);
            if (!read) return fail(formatted("{}: {}", printable(path), read.error()));
            *prices = *read;
            return {};
          }};
}

void add_query_flags(Command& command, history::Query* query, const std::string& usual_since) {
  command.add(namespace_flag(&query->space));
  command.add({.names = "--pool",
               .value_name = "NAME",
               .help = "Only this pool, as NAME or NAMESPACE/NAME",
               .take = [query](const std::string& text) -> Result<> {
                 const std::vector<std::string> parts = split(text, '/');
                 if (parts.size() > 2 || parts.back().empty()) return fail("give NAME or NAMESPACE/NAME");
                 query->pool = parts.back();
                 if (parts.size() == 2) query->space = parts.front();
                 return {};
               }});
  command.add({.names = "--repository",
               .value_name = "OWNER/NAME",
               .help = "Only this repository",
               .take = [query](const std::string& text) -> Result<> {
                 query->repository = text;
                 return split(text, '/').size() == 2 ? Result<>() : fail("give OWNER/NAME");
               }});
  command.add(
      text_flag("--cluster-name", "NAME", "Only this one of the clusters that share the store", &query->cluster));
  add_period_flags(command, query, usual_since);
}

net::Task<Result<Admission>> seek_admission(kube::Client* client, history::Query query) {
  const auto accesses = co_await read_accesses(client, query);
  if (!accesses) co_return fail(accesses.error());
  if (accesses->empty())
    co_return fail(formatted("there is no RunnerPool{} whose records to ask for; --history reads a store directly",
                             query.space.empty() ? "" : " in the namespace " + query.space));
  Admission admission;
  std::vector<std::string> secret;
  for (const JsonView pool : *accesses) {
    admission.pools.push_back(pool["name"].string());
    const JsonView access = pool["history"];
    if (!access) continue;
    if (!admission.url.empty() && admission.url != access["url"].view())
      co_return fail("the pools' records are in several stores; name a namespace with -n");
    admission.url = access["url"].string();
    admission.tickets.push_back(access["ticket"].string());
    secret = split(access["keySecret"].view(), '/');
  }
  if (admission.url.empty())
    co_return fail("the operator serves no records: see the pools' condition Recorded, or read a store with --history");
  // Who may read the key also sees deleted pools and other clusters. A status must not be able to name any other
  // Secret.
  if (secret.size() != 2 || !secret[1].ends_with("-history")) co_return admission;
  const kube::Answer key = co_await client->get(kube::secrets.object({secret[0], secret[1]}));
  const std::string text = key ? from_base64(JsonView(*key)["data"]["key"].view()).value_or("") : "";
  const auto service = net::parse_url(admission.url);
  const bool is_its_own = service && service->host == formatted("{}.{}.svc", secret[1], secret[0]);
  admission.covers_deleted_pools = !text.empty() && is_its_own;
  if (admission.covers_deleted_pools)
    admission.tickets = {history::issue_ticket(trim(text), history::every_record, net::wall_time())};
  co_return admission;
}

Result<> check_one_cluster(const std::set<std::string>& clusters) {
  if (clusters.size() <= 1) return {};
  return fail(formatted("the records are of several clusters: {}. Say which this is, with --cluster-name",
                        printable(join({clusters.begin(), clusters.end()}, ", "))));
}

std::expected<std::unique_ptr<history::Archive>, ExitCode> open_history(const std::string& location,
                                                                        const kube::ConfigChoice& cluster,
                                                                        const history::Query& query) {
  const auto refuse = [](ExitCode code, const std::string& words) { return std::unexpected(complain(code, words)); };
  if (query.until && query.until <= query.since)
    return refuse(bad_usage, "--until must be later than --since, which is " + format_time(*query.since));
  if (!location.empty()) {
    if (const auto checked = history::check_location(location); !checked)
      return refuse(bad_usage, "--history: " + checked.error());
    if (history::is_http_url(location)) return refuse(bad_usage, "--history: leave it out to ask the operator");
    auto archive = std::make_unique<history::LocalArchive>(location, std::nullopt);
    const auto tried = net::run_until_done(archive->find({.limit = 1}));
    if (!tried) return refuse(history::is_postgres_url(location) ? failure : bad_usage, tried.error());
    return archive;
  }
  auto config = kube::load_config(cluster);
  if (!config) return refuse(bad_usage, config.error() + "; or read a store with --history");
  auto client = std::make_unique<kube::Client>(std::move(*config));
  auto admission = net::run_until_done(seek_admission(client.get(), query));
  if (!admission) return refuse(failure, admission.error());
  if (!query.pool.empty() && !std::ranges::contains(admission->pools, query.pool)) {
    const std::string words = formatted("there is no pool named \"{}\"{}", printable(query.pool, 70),
                                        model::suggestion(query.pool, admission->pools));
    if (!admission->covers_deleted_pools) return refuse(failure, words + " (--history reads deleted pools' records)");
    complain(success, words);
  }
  const auto url = net::parse_url(admission->url);
  if (!url) return refuse(failure, "a pool's status.history.url: " + url.error());
  const std::vector<std::string> name = split(url->host, '.');
  if (name.size() != 3 || name[2] != "svc") {
    auto archive =
        std::make_unique<history::RemoteArchive>(admission->url, [tickets = admission->tickets] { return tickets; });
    const auto tried = net::run_until_done(archive->find({.run = -1}));
    if (!tried) return refuse(failure, tried.error() + ". If the operator has stopped, read its store with --history");
    return archive;
  }
  return std::make_unique<ProxiedArchive>(
      std::move(client),
      formatted("/api/v1/namespaces/{}/services/{}:http/proxy/v1/", percent_encode(name[1]), percent_encode(name[0])),
      std::move(admission->tickets));
}

}  // namespace berth::cli
