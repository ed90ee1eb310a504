#include "simulate/process/process.hpp"

#include <limits>
#include <stdexcept>

#include "control/report/status_writer.hpp"
#include "net/retry.hpp"
#include "simulate/process/model_service.hpp"

namespace berth::simulate {
namespace {

/// Calls may take no time here, so decisions that undid each other would stop the clock for good.
constexpr int most_calls_at_once = 5000;
constexpr Duration breather = 10ms;

/// A real process would start the pool again. A forecast that went on so would hide the fault.
[[noreturn]] void give_up(const std::string& what) {
  throw std::logic_error("a fault in Berth has stopped the simulation: " + what);
}

}  // namespace

Process::Pool::Pool(Process* process, std::size_t index, PoolRecord* pool_record)
    : record(pool_record),
      book(process->fleet_.book(book_of(record->model))),
      equipment{.github = std::make_shared<ModelService>(process->world_, index), .scale_set = record->scale_set},
      pods(process->world_, index, &book.state()),
      listener({.book = &book,
                .keeping = {.record = &equipment.scale_set,
                            .events = process,
                            .save = [=] { return process->save_status(index); }},
                .on_news = [=](const model::JobNews& news) { process->hear(index, news); },
                .on_change = [this] { pilot.wake(); },
                .on_exception = give_up}),
      pilot({.executor = {.pool = book.state().key,
                          .pods = &pods,
                          .fleet = &process->fleet_,
                          .equipment = &equipment,
                          .listener = &listener,
                          .wake = [=](const std::optional<model::Key>& pool) { process->wake(pool); },
                          .on_exception = give_up},
             .pass = [=] { process->decide(index); },
             .on_plan =
                 [=](plan::Plan& decided) {
                   if (process->on_plan) process->on_plan(index, decided);
                 }}) {
  if (!record->scale_set.session.empty()) book.polls().inherit(record->live_offer, process->now());
  // Memory use is not modelled, so `autoscale` holds nothing back.
  book.set_autoscaled({.slots = std::numeric_limits<int>::max()});
}

Process::Process(World* world, std::vector<PoolRecord>* records)
    : world_(world),
      fleet_(world->dice.next()),
      watches_(
          world, &fleet_, [this] { wake(std::nullopt); },
          [this] {
            for (Pool& pool : pools_) pool.pilot.wake();
          }) {
  plan::Allocator& allocator = fleet_.allocator();
  allocator.registration_limit.runners = 0;
  for (const auto& [space, labels] : world->scenario->namespace_labels) allocator.label_namespace(space.text(), labels);
  for (const model::Budget& budget : world->scenario->budgets) allocator.put_budget(budget);
  for (PoolRecord& record : *records) {
    allocator.label_pool(book_of(record.model), record.model.labels);
    indices_[book_of(record.model)] = pools_.size();
    pools_.emplace_back(this, pools_.size(), &record);
    reconfigure(pools_.size() - 1);
  }
  watches_.start();
  world->cloud.ledger = &fleet_.ledger();
  world->github.hooks.on_demand = [this](std::size_t pool) { demand_changed(pool); };
  for (std::size_t index = 0; index < pools_.size(); ++index) {
    Pool& pool = pools_[index];
    if (pool.record->model.spec->workers) continue;
    demand_changed(index);
    const std::string& name = pool.record->model.key.name.text();
    pool.listener.aim(pool.equipment.github, {.name = name, .labels = {name}});
  }
}

Process::~Process() {
  world_->cloud.ledger = nullptr;
  world_->github.hooks.on_demand = nullptr;
}

void Process::after(Duration delay, std::move_only_function<void()> call) {
  if (delay <= 0s) {
    hurried_calls_ = std::exchange(hurried_at_, now()) == now() ? hurried_calls_ + 1 : 0;
    if (hurried_calls_ >= most_calls_at_once) delay = breather;
  }
  // As on the real loop, a pass sees a moment's events together.
  delay > 0s ? world_->agenda.after(delay, std::move(call)) : world_->agenda.lastly(std::move(call));
}

void Process::reconfigure(std::size_t pool) {
  PoolRecord& record = *pools_[pool].record;
  const PoolModel& declared = record.model;
  record.revisions.try_emplace(declared.shape.id, declared);
  plan::Settings settings{
      .spec = declared.spec, .shape = declared.shape.id, .revision = declared.revision, .closed = record.deleting};
  for (const auto& [id, revision] : record.revisions) {
    pools_[pool].pods.learn(revision);
    settings.shapes[id] = revision.shape;
  }
  pools_[pool].book.configure(std::move(settings));
  pools_[pool].pilot.wake();
}

void Process::wake(const std::optional<model::Key>& pool) {
  for (const plan::Book* book : fleet_.take_changed()) pools_[indices_.at(book->state().key)].pilot.wake();
  if (pool) pools_[indices_.at(*pool)].pilot.wake();
}

void Process::decide(std::size_t pool) {
  Pool& it = pools_[pool];
  it.book.set_demand(demand_of(pool));
  it.pilot.decide(watches_.is_stale());
  it.book.take_notices();
  if (it.status_writing.due() || it.record->live_offer == it.listener.highest_offer()) return;
  it.status_writing.after(control::StatusWriter::spacing,
                          [&it] { it.record->live_offer = it.listener.highest_offer(); });
}

void Process::hear(std::size_t pool, const model::JobNews& news) {
  pools_[pool].book.hear(news, now(), now());
  for (const model::JobEvent& event : news.events) {
    if (event.kind != model::JobEvent::Kind::started) continue;
    ++pools_[pool].feed.started_since;
    // The last reading may have left that job out already, which only the next one shows.
    if (pools_[pool].feed.queued) demand_changed(pool);
  }
  decide(pool);
}

net::Task<> Process::save_status(std::size_t pool) {
  if (const Duration trip = world_->travel_time(); trip > 0s) co_await net::sleep(trip);
  for (net::Backoff backoff(200ms, 10s);
       world_->dice.chance(std::max(world_->mishaps.failed_call, world_->mishaps.failed_status));)
    co_await net::sleep(backoff.next());
  Pool& it = pools_[pool];
  it.record->scale_set = it.equipment.scale_set;
  it.record->live_offer = it.listener.highest_offer();
}

void Process::demand_changed(std::size_t pool) {
  Pool& it = pools_[pool];
  const model::DemandSpec& sources = it.record->model.spec->demand;
  if (!sources.webhook_secret_name.empty()) it.pilot.wake();
  if ((!sources.feed && !sources.poll) || it.feed_reading.due()) return;
  // The feed is read at every interval, but only a reading that may differ is simulated.
  const Duration interval = sources.feed ? sources.feed->interval : sources.poll->interval;
  it.feed_reading.after(interval - now().time_since_epoch() % interval, [this, pool] {
    pools_[pool].feed = {.queued = world_->github.unstarted(pool), .read_at = now()};
    pools_[pool].pilot.wake();
  });
}

plan::Demand Process::demand_of(std::size_t pool) const {
  const model::DemandSpec& sources = pools_[pool].record->model.spec->demand;
  if (!sources.webhook_secret_name.empty()) return {.queued = world_->github.unstarted(pool)};
  if (!sources.has_source()) return {};
  return plan::feed_demand(pools_[pool].feed, sources.feed.value_or(model::FeedSpec()), 0, now());
}

}  // namespace berth::simulate
