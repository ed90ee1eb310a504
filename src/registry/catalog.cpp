#include "registry/catalog.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "net/log.hpp"

namespace berth::registry {
namespace {

using enum Failure::Kind;

constexpr Metric cache_requests{"noe_registry_cache_requests_total", "Questions about an image."};
constexpr Metric cache_responses{"noe_registry_cache_responses_total", "Misses started a look-up; hits did not."};
constexpr Metric images{"noe_images_count", "1 for each platform of each image that was looked up."};

}  // namespace

Catalog::Catalog(CatalogOptions options, Metrics* metrics)
    : options_(std::move(options)),
      metrics_(metrics),
      client_(options_.client, metrics),
      host_credentials_(options_.paths, std::move(options_.files)),
      known_(options_.cache_size) {}

net::Task<std::vector<model::ImagePlatforms>> Catalog::look_up(Query query) {
  std::vector<Result<Ticket>> tickets;
  tickets.reserve(query.images.size());
  for (const std::string& name : query.images) {
    tickets.push_back(tickets.size() < max_images
                          ? ask(name, query)
                          : fail(formatted("only the first {} images are looked up", max_images)));
  }
  const auto has_good = [](const Ticket& slot) {
    return slot->value && slot->value->good && net::now() - slot->value->good_at < max_staleness;
  };
  std::vector<model::ImagePlatforms> answers;
  for (const auto& ticket : tickets) {
    auto& answer = answers.emplace_back(std::move(query.images[answers.size()]));
    if (!ticket) {
      answer.platforms = fail(ticket.error());
      continue;
    }
    const Ticket& slot = *ticket;
    const Time deadline =
        has_good(slot) ? std::min(query.deadline, slot->started_at + refresh_patience) : query.deadline;
    if (slot->loading) co_await Memo<Knowledge>::settle(slot, deadline);
    if (has_good(slot)) {
      answer.platforms = slot->value->good->platforms;
      answer.starts_by_itself = slot->value->good->starts_by_itself;
      answer.digest = slot->value->good->digest;
      answer.stale = slot->loading || !slot->value->error.empty();
    } else if (slot->loading) {
      answer.platforms = fail("the registry has not answered in time");
    } else {
      const bool explained = slot->value && !slot->value->error.empty();
      answer.platforms = fail(explained ? slot->value->error : "too many look-ups are under way");
    }
  }
  co_return answers;
}

Result<Catalog::Ticket> Catalog::ask(std::string_view name, const Query& query) {
  auto parsed = parse_reference(name);
  if (!parsed) return fail(parsed.error());
  const Reference image = through_proxies(std::move(*parsed), options_.proxies);
  std::vector<Credential> credentials;
  for (const auto& keyring : query.keyrings) credentials.append_range(keyring->find(image));
  credentials.resize(std::min(credentials.size(), max_credentials));
  std::string key = image.text() + (query.reads_start ? " start" : "");
  for (const Credential& credential : credentials) key += " " + credential.fingerprint();

  bool hit = true;
  const auto start = [&](const std::optional<Knowledge>& known) {
    hit = false;
    return load(image, credentials, known.value_or(Knowledge()), query.reads_start);
  };
  Ticket ticket = known_.ask(key, start, query.max_age);
  metrics_->count(cache_requests);
  metrics_->count(cache_responses, {{"cache", hit ? "hit" : "miss"}});
  return ticket;
}

net::Task<Loaded<Catalog::Knowledge>> Catalog::load(Reference image, std::vector<Credential> credentials,
                                                    Knowledge known, bool reads_start) {
  Outcome<Inspection> outcome =
      failed(unavailable, formatted("the look-up took more than {}", format_duration(look_up_limit)));
  co_await net::within(
      look_up_limit, try_all(image, std::move(credentials), known.good.value_or(Inspection()), reads_start, &outcome));
  if (outcome) {
    log::debug("looked up an image", {{"image", image.text()}, {"platforms", outcome->platforms.size()}});
    for (const model::Platform& it : outcome->platforms)
      metrics_->set(images,
                    {{"image", image.text()}, {"os", it.os}, {"arch", it.architecture}, {"variant", it.variant}}, 1);
    co_return Loaded<Knowledge>{{.good = std::move(*outcome), .good_at = net::now()}, options_.cache_lifetime};
  }
  known.error = outcome.error().message;
  log::info("cannot look up an image", {{"image", image.text()}, {"error", known.error}});
  // The registry has spoken: the image is gone, or no longer this asker's to see.
  if (outcome.error().kind != unavailable) known.good.reset();
  const Duration pause = std::min(known.backoff.next(), options_.cache_lifetime);
  co_return Loaded<Knowledge>{std::move(known), pause};
}

net::Task<> Catalog::try_all(Reference image, std::vector<Credential> credentials, Inspection previous,
                             bool reads_start, Outcome<Inspection>* outcome) {
  auto& shared_gate = gates_[image.host];
  if (!shared_gate) shared_gate = std::make_shared<net::Semaphore>(look_ups_per_host);
  const auto gate = shared_gate;
  const auto permit = co_await gate->acquire();

  std::optional<Failure> worst;
  std::vector<std::string> sources;
  std::set<std::string> tried;
  bool had_all = true;
  for (const bool askers_own : {true, false}) {
    if (!askers_own) {
      HostCredentials::Found found = co_await host_credentials_.find(image);
      credentials = std::move(found.credentials);
      had_all = found.complete;
      const auto covers = [&](const std::string& pattern) { return matches(pattern, image); };
      if (std::ranges::none_of(options_.private_patterns, covers))
        credentials.push_back({.source = "anonymous access"});
    }
    for (const Credential& credential : credentials) {
      if (!tried.insert(credential.fingerprint()).second) continue;
      auto inspected = co_await inspect(&client_, image, credential, previous, reads_start);
      // Some registries hide a repository behind 404 from those who may not see it.
      if (inspected || (inspected.error().kind != denied && inspected.error().kind != missing)) {
        *outcome = std::move(inspected);
        co_return;
      }
      if (!worst || (worst->kind == denied && inspected.error().kind == missing)) worst = inspected.error();
      sources.push_back(credential.source);
    }
  }
  *outcome = worst ? failed(worst->kind, formatted("{}; tried {}", worst->message, join(sources, ", ")))
                   : failed(denied, "it matches --private-registries, and there are no credentials for it");
  if (!had_all) *outcome = failed(unavailable, outcome->error().message + "; a credential plugin failed");
}

}  // namespace berth::registry
