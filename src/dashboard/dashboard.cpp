#include "dashboard/dashboard.hpp"

#include <algorithm>
#include <ranges>

#include "base/version.hpp"
#include "dashboard/node_map.hpp"
#include "dashboard/records.hpp"
#include "dashboard/site.hpp"

namespace berth::dashboard {
namespace {

constexpr std::size_t max_decisions = 60;
/// For the tickets of many pools.
constexpr std::size_t max_request_bytes = std::size_t{256} << 10U;

model::Key pool_of(const model::Key& book) {
  return {book.space, book.name.text().substr(0, book.name.text().find('/'))};
}

explain::Evidence evidence_of(const plan::PoolState& state, const explain::PoolStatus& status,
                              const std::vector<explain::NodeRoom>& rooms) {
  explain::Evidence evidence{.status = &status, .spec = state.settings.spec.get(), .nodes = &rooms};
  if (const auto shape = state.settings.shapes.find(state.settings.shape); shape != state.settings.shapes.end())
    evidence.shape = &shape->second;
  for (const plan::Tracked* tracked : state.pods_by_name()) {
    if (!tracked->leaving()) evidence.pods.push_back({&tracked->pod, tracked->waiting_since()});
  }
  return evidence;
}

}  // namespace

Result<std::optional<std::uint16_t>> Dashboard::serve(const control::Endpoint& endpoint) {
  auto server = control::serve_endpoint("dashboard", endpoint,
                                        {.max_body = max_request_bytes, .max_connections = 64, .io_timeout = 15s},
                                        std::bind_front(&Dashboard::handle, this));
  if (!server) return fail(server.error());
  server_ = std::move(*server);
  return server_ ? std::optional(server_->port()) : std::nullopt;
}

net::Task<net::Response> Dashboard::handle(net::ServerRequest request) {
  if (!is_for_records(request, hosts_)) co_return answer(request);
  net::Response response = co_await answer_about_records(desk_, prices_ ? &*prices_ : nullptr, std::move(request));
  co_return confined(std::move(response));
}

net::Response Dashboard::answer(const net::ServerRequest& request) const {
  return respond(request, hosts_, [this](const StringMap& query) { return state(query); });
}

void Dashboard::attach(const plan::Fleet* fleet) {
  fleet_ = fleet;
  // What another replica does meanwhile would be a gap that looks like calm.
  pools_.clear();
  groups_.clear();
}

void Dashboard::performed(const model::Key& book, const plan::Action& action, const plan::Outcome& outcome) {
  if (fleet_ != nullptr) pools_[book].journal.note(action, outcome, clock_());
}

void Dashboard::reported(const model::Key& book, JsonView status) {
  if (fleet_ == nullptr) return;
  Pool& pool = pools_[book];
  const Time now = clock_();
  const explain::PoolStatus before = std::exchange(pool.status, explain::read_pool_status(status));
  pool.journal.note(before, pool.status, now);
  pool.history.record({static_cast<int>(pool.status.queued.value_or(unknown)), static_cast<int>(pool.status.offered),
                       static_cast<int>(pool.status.reserved), static_cast<int>(pool.status.running)},
                      now);
}

void Dashboard::forgot(const model::Key& book) {
  pools_.erase(book);
}

void Dashboard::reported_group(const std::string& name, JsonView status) {
  groups_.erase(name);
  if (status && fleet_ != nullptr) groups_.emplace(name, status.json());
}

JsonObject Dashboard::save() const {
  JsonObject saved;
  for (const auto& [book, pool] : pools_) {
    if (!pool.status.conditions.empty()) saved[book.text()] = pool.history.save(clock_());
  }
  return saved;
}

void Dashboard::restore(const JsonObject& saved) {
  for (const auto& [name, history] : saved) {
    const std::size_t slash = name.find('/');
    if (fleet_ != nullptr && slash != std::string::npos)
      pools_[{std::string(name.substr(0, slash)), std::string(name.substr(slash + 1))}].history.restore(history);
  }
}

Json Dashboard::state(const StringMap& query) const {
  JsonObject whole{{"version", version()}, {"active", fleet_ != nullptr}};
  if (fleet_ == nullptr) return whole;
  const Time now = clock_();
  const auto* const named = std::ranges::find(ranges, net::value_of(query, "range"), &Range::name);
  const std::size_t range = named == ranges.end() ? 0 : named - ranges.begin();
  const model::Key* focus = nullptr;
  for (const auto& [book, pool] : pools_) {
    if (book.text() == net::value_of(query, "focus")) focus = &book;
  }
  const NodeMap nodes(fleet_, focus);
  whole["range"] = {
      {"name", ranges[range].name}, {"stepSeconds", ranges[range].step / 1s}, {"steps", ranges[range].steps}};
  whole["pools"] = describe_pools(nodes.rooms(), range, now);
  whole["nodes"] = nodes.overview(net::value_of(query, "resource"));
  whole["node"] = nodes.detail(net::value_of(query, "node"));
  whole["stale"] = staleness_ ? Json(*staleness_) : Json();
  JsonArray& groups = array_at(whole, "groups");
  for (const auto& [name, status] : groups_) groups.push_back({{"name", name}, {"status", status}});
  whole["decisions"] = decisions(focus, now);
  return whole;
}

JsonArray Dashboard::describe_pools(const std::vector<explain::NodeRoom>& rooms, std::size_t range, Time now) const {
  JsonArray all;
  for (const auto& [key, pool] : pools_) {
    const auto book = fleet_->books().find(key);
    if (book == fleet_->books().end() || !book->second.state().settings.spec || pool.status.conditions.empty())
      continue;
    const explain::Evidence evidence = evidence_of(book->second.state(), pool.status, rooms);
    JsonObject described = explain::describe_pool(pool_of(key), evidence, explain::explain(evidence, now));
    described["id"] = key.text();
    described["history"] = pool.history.points(range, now);
    all.emplace_back(std::move(described));
  }
  return all;
}

JsonArray Dashboard::decisions(const model::Key* focus, Time now) const {
  std::vector<std::pair<const model::Key*, const Journal::Entry*>> latest;
  for (const auto& [book, pool] : pools_) {
    if (focus != nullptr && *focus != book) continue;
    for (const Journal::Entry& entry : pool.journal.entries()) latest.emplace_back(&book, &entry);
  }
  std::ranges::stable_sort(latest, {}, [](const auto& item) { return item.second->at; });
  JsonArray described;
  for (const auto& [book, entry] : latest | std::views::reverse | std::views::take(max_decisions)) {
    described.push_back({{"secondsAgo", (now - entry->at) / 1s},
                         {"pool", pool_of(*book).name},
                         {"kind", entry->kind},
                         {"text", entry->text()}});
  }
  return described;
}

}  // namespace berth::dashboard
