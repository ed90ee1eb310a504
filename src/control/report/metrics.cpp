#include "control/report/metrics.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <limits>
#include <set>

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include "base/text.hpp"
#include "base/version.hpp"
#include "explain/words.hpp"
#include "net/loop.hpp"
#include "plan/ceiling/autoscale.hpp"

namespace berth::control {
namespace {

using prometheus::Counter;
using prometheus::Gauge;
using prometheus::Histogram;
using prometheus::Labels;

struct Definition {
  std::string_view name;
  std::string_view help;
};

/// ARC's buckets, so that its dashboards' quantiles stay comparable.
const Histogram::BucketBoundaries job_buckets{0.01, 0.05, 0.1, 0.5, 1,    2,    3,    4,    5,   6,   7,   8,
                                              9,    10,   12,  15,  18,   20,   25,   30,   40,  50,  60,  70,
                                              80,   90,   100, 110, 120,  150,  180,  210,  240, 300, 360, 420,
                                              480,  540,  600, 900, 1200, 1800, 2400, 3000, 3600};
const Histogram::BucketBoundaries queue_buckets{1, 5, 10, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 21600};
const Histogram::BucketBoundaries work_buckets{0.0001, 0.001, 0.01, 0.1, 0.5, 1, 2.5, 5, 10};

std::string result_of(bool succeeded) {
  return succeeded ? "success" : "error";
}

double seconds_between(Time from, Time to) {
  return std::chrono::duration<double>(std::max(to - from, Duration::zero())).count();
}

/// With ARC's values: "ci" and "heads/main" for .github/workflows/ci.yml@refs/heads/main.
Labels job_labels(const model::JobEvent& event, const std::vector<std::string>& wanted) {
  const std::string& ref = event.workflow_ref;
  const std::size_t at = std::min(ref.find('@'), ref.size());
  const std::string file = split(ref.substr(0, at), '/').back();
  std::string target = ref.substr(at).starts_with("@refs/") ? ref.substr(at + 6) : "";
  if (target.starts_with("pull/")) target = target.substr(0, target.find('/', 5));
  Labels labels{{"job_name", event.display_name},
                {"job_workflow_ref", ref},
                {"job_workflow_name", file.substr(0, file.rfind('.'))},
                {"job_workflow_target", target}};
  std::erase_if(labels, [&](const auto& label) { return !std::ranges::contains(wanted, label.first); });
  labels.insert({{"organization", event.owner}, {"repository", event.repository}});
  return labels;
}

}  // namespace

class Metrics::Store {
 public:
  prometheus::Registry registry;
  JobMetricOptions jobs;

  template <class T>
  prometheus::Family<T>& family(const Definition& definition) {
    return prometheus::detail::Builder<T>()
        .Name(std::string(definition.name))
        .Help(std::string(definition.help))
        .Register(registry);
  }
};

Metrics::Metrics(JobMetricOptions jobs) : store_(std::make_unique<Store>()) {
  store_->jobs = std::move(jobs);
  store_->family<Gauge>({"berth_build_info", "The running version."}).Add({{"version", std::string(version())}}).Set(1);
  set_view_fresh(false);
  set_leading(false);
}

Metrics::~Metrics() = default;

std::string Metrics::render() const {
  return prometheus::TextSerializer().Serialize(store_->registry.Collect());
}

void Metrics::set_view_fresh(bool fresh) {
  store_->family<Gauge>({"berth_cluster_view_fresh", "1 while the view of the cluster can be trusted."})
      .Add({})
      .Set(fresh ? 1 : 0);
}

void Metrics::set_leading(bool leading) {
  store_->family<Gauge>({"berth_leader", "1 on the replica that runs the pools."}).Add({}).Set(leading ? 1 : 0);
}

void Metrics::count_delivery(std::string_view result) {
  store_->family<Counter>({"berth_webhook_deliveries_total", "workflow_job deliveries."})
      .Add({{"result", std::string(result)}})
      .Increment();
}

void Metrics::set_history(bool is_up, std::size_t waiting, std::int64_t dropped) {
  store_->family<Gauge>({"berth_history_up", "1 while job records are stored."}).Add({}).Set(is_up ? 1 : 0);
  store_->family<Gauge>({"berth_history_waiting_records", "Records that wait for the store."})
      .Add({})
      .Set(static_cast<double>(waiting));
  store_->family<Counter>({"berth_history_dropped_records_total", "Writes that were dropped, as too many waited."})
      .Add({})
      .Increment(static_cast<double>(dropped));
}

class PoolMetrics::Series {
 public:
  Series(Metrics::Store* store, Labels labels) : store_(store), labels_(std::move(labels)) {}
  Series(const Series&) = delete;
  Series& operator=(const Series&) = delete;
  ~Series() {
    for (const auto& [key, entry] : entries_) entry.remove();
  }

  template <class T, class... Arguments>
  T& get(const Definition& definition, Labels extra, const Arguments&... arguments) {
    const auto [entry, is_new] = entries_.try_emplace({definition.name, extra});
    if (is_new) {
      auto& family = store_->family<T>(definition);
      extra.insert(labels_.begin(), labels_.end());
      T* metric = &family.Add(extra, arguments...);
      entry->second = {metric, [&family, metric] { family.Remove(metric); }};
    }
    return *static_cast<T*>(entry->second.metric);
  }

  void set(const Definition& definition, double value, Labels extra = {}) {
    get<Gauge>(definition, std::move(extra)).Set(value);
  }
  void drop(const Definition& definition) {
    std::erase_if(entries_, [&](const auto& entry) {
      if (entry.first.first == definition.name) entry.second.remove();
      return entry.first.first == definition.name;
    });
  }
  void count(const Definition& definition, Labels extra) { get<Counter>(definition, std::move(extra)).Increment(); }

  /// GitHub's own words for events and results are few. Should they be many, the rest are "other".
  std::string bounded(std::string_view word) {
    constexpr std::size_t most_words = 24;
    std::string clean = printable(word, 40);
    if (words_.size() < most_words) words_.insert(clean);
    return words_.contains(clean) ? clean : "other";
  }

  /// Workflows' authors choose these values. Once a pool has its most sets, a new one replaces one that has long been
  /// unused, or else is "other".
  Labels labels_of(const model::JobEvent& event) {
    constexpr Duration disuse = 6h;
    Labels labels = job_labels(event, store_->jobs.labels);
    if (!job_sets_.contains(labels) && std::ssize(job_sets_) >= store_->jobs.most_label_sets) {
      const auto oldest = std::ranges::min_element(job_sets_, {}, [](const auto& entry) { return entry.second; });
      if (net::now() < oldest->second + disuse) {
        for (auto& [name, value] : labels) value = "other";
        return labels;
      }
      std::erase_if(entries_, [&](const auto& entry) {
        const bool is_of_set = std::ranges::includes(entry.first.second, oldest->first);
        if (is_of_set) entry.second.remove();
        return is_of_set;
      });
      job_sets_.erase(oldest);
    }
    job_sets_[labels] = net::now();
    return labels;
  }

  bool is_replay(const model::JobEvent& event) {
    constexpr std::size_t remembered = 500;
    const std::size_t mark =
        std::hash<std::string>()(formatted("{} {} {}", static_cast<int>(event.kind), event.job_id, event.runner_name));
    if (std::ranges::contains(recent_, mark)) return true;
    recent_.push_back(mark);
    if (recent_.size() > remembered) recent_.pop_front();
    return false;
  }

 private:
  struct Entry {
    void* metric = nullptr;
    std::function<void()> remove;
  };

  Metrics::Store* store_;
  Labels labels_;
  std::map<std::pair<std::string_view, Labels>, Entry> entries_;
  std::set<std::string> words_;
  /// And when each was last used.
  std::map<Labels, Time> job_sets_;
  std::deque<std::size_t> recent_;
};

PoolMetrics::PoolMetrics(Metrics* metrics, const model::Key& pool, const model::GitHubScope& scope)
    : series_(std::make_unique<Series>(
          metrics->store_.get(), Labels{{"name", pool.name},
                                        {"namespace", pool.space},
                                        // ARC's dashboard selects by these two, which are its listener pods' labels.
                                        {"actions_github_com_scale_set_name", pool.name},
                                        {"actions_github_com_scale_set_namespace", pool.space},
                                        {"enterprise", scope.enterprise},
                                        {"organization", scope.organization},
                                        {"repository", scope.repository}})) {}

PoolMetrics::~PoolMetrics() = default;

void PoolMetrics::set_gauges(const Reading& reading) {
  const plan::PoolState& state = *reading.state;
  const model::PoolSpec& spec = *state.settings.spec;
  const plan::Counts& counts = reading.counts;
  const model::Statistics github = state.statistics.value_or(counts.as_statistics());
  const std::initializer_list<std::pair<Definition, int>> gauges{
      {{"gha_assigned_jobs", "Jobs that the pool has taken, running or not."}, github.assigned_jobs},
      {{"gha_running_jobs", "Jobs that are running."}, github.running_jobs},
      {{"gha_registered_runners", "Runners that GitHub knows."}, github.registered_runners},
      {{"gha_busy_runners", "Runners with a job, by GitHub's count."}, github.busy_runners},
      {{"gha_idle_runners", "Runners without a job, by GitHub's count."}, github.idle_runners},
      {{"gha_min_runners", "minRunners, after schedules."}, counts.min_runners},
      {{"gha_max_runners", "The ceiling."}, plan::ceiling_slots(state).value_or(std::numeric_limits<int>::max())},
      {{"gha_desired_runners", "Runners that the pool should have."}, counts.desired_runners},
      {{"gha_controller_pending_ephemeral_runners", "Runners that have not started."}, counts.starting_runners},
      {{"gha_controller_running_ephemeral_runners", "Runners that have started."},
       counts.idle_runners + counts.busy_runners},
      {{"gha_controller_failed_ephemeral_runners", "Failed runners not yet removed."}, counts.failed_runners},
      {{"gha_controller_running_listeners", "1 while the pool polls GitHub."}, reading.connected ? 1 : 0},
      {{"gha_capacity_proactive_capacity", "reserve.spare, after schedules."}, counts.spare},
      {{"gha_capacity_max_burst_capacity", "reserve.max; 0 if unset."}, spec.reserve.max.value_or(0)},
      {{"gha_capacity_hud_enabled", "1 if the pool has a queue feed."}, spec.demand.feed ? 1 : 0},
      {{"gha_capacity_hud_failure_base_capacity", "demand.feed.failureBase."},
       spec.demand.feed ? spec.demand.feed->failure_base : 0},
      {{"gha_capacity_queued_jobs", "Jobs known to wait that the pool has not taken."}, counts.queued},
      {{"gha_capacity_desired_pairs", "Unclaimed slots wanted."}, counts.wanted},
      {{"gha_capacity_pairs", "Unclaimed slots, secured or not."}, counts.reserved + counts.pending},
      {{"gha_capacity_running_pairs", "Unclaimed slots that are secured."}, counts.reserved},
      {{"gha_capacity_advertised_max_runners", "The capacity last sent to GitHub."}, reading.advertised},
      {{"berth_jobs_without_room", "Jobs that are taken and hold no room."}, counts.without_room},
      {{"berth_probe_slots", "The spare that probing asks for; 0 when it is not probing."}, state.memory.probe.window}};
  for (const auto& [definition, value] : gauges) series_->set(definition, value);

  constexpr Definition registrations_left{"berth_registrations_left",
                                          "Runners that GitHub would register now in the pool's scope."};
  series_->drop(registrations_left);
  const int left = reading.registrations != nullptr ? reading.registrations->free_at(net::now()) : 0;
  if (reading.registrations != nullptr && (left == 0 || reading.registrations->limit(net::now()).runners > 0))
    series_->set(registrations_left, left);

  constexpr Definition version{"berth_runner_version_info", "1 for the version of the pool's runners."};
  constexpr Definition last_day{"berth_runner_version_expiry_timestamp_seconds",
                                "When GitHub stops accepting that version."};
  series_->drop(version);
  series_->drop(last_day);
  if (!reading.runner_version.empty()) series_->set(version, 1, {{"version", reading.runner_version}});
  if (reading.runner_accepted_until) series_->set(last_day, seconds_between(Time(), *reading.runner_accepted_until));

  constexpr std::array<std::string_view, 4> phases{"Pending", "Running", "Succeeded", "Failed"};
  for (const auto& [role, side] : {std::pair(model::Role::runner_placeholder, "runner"),
                                   std::pair(model::Role::workflow_placeholder, "workflow")}) {
    std::array<int, phases.size()> pods{};
    for (const auto& [name, tracked] : state.pods)
      pods.at(static_cast<std::size_t>(tracked.pod.phase)) += tracked.pod.role == role && tracked.seen ? 1 : 0;
    for (std::size_t phase = 0; phase < phases.size(); ++phase) {
      series_->set({"gha_capacity_placeholder_pods", "Placeholder pods."}, pods.at(phase),
                   {{"role", side}, {"phase", std::string(phases.at(phase))}});
    }
  }
}

void PoolMetrics::set_share(const plan::PoolState& state, const Standing& standing) {
  const Labels kind{{"kind", state.settings.spec->workers ? "WorkerPool" : "RunnerPool"}};
  series_->set({"berth_share_fair_slots", "The pool's slots if all pools had queues without end."},
               standing.fair.value_or(0), kind);
  series_->set({"berth_share_used_slots", "Its slots that have room, idle or not."}, state.memory.claim.held, kind);
  series_->set({"berth_share_borrowed_slots", "Those beyond its fair share."}, borrowed_slots(state, standing), kind);
  constexpr Definition waits{"berth_share_waits_for", "1 for each of up to five pools whose room it waits for."};
  series_->drop(waits);
  for (const std::string& pool : awaited_pools(state)) series_->set(waits, 1, {*kind.begin(), {"pool", pool}});
}

void PoolMetrics::count_decision(std::chrono::duration<double> took, Time wall_time) {
  series_
      ->get<Histogram>({"gha_capacity_reconcile_duration_seconds", "Time to decide."}, {{"phase", "provisioner"}},
                       work_buckets)
      .Observe(took.count());
  // One decision does the work of both of the fork's loops.
  for (const char* phase : {"provisioner", "reporter"}) {
    series_->set({"gha_capacity_reconcile_last_success_timestamp_seconds", "When the pool was last decided on."},
                 seconds_between({}, wall_time), {{"phase", phase}});
  }
}

void PoolMetrics::count_skipped_decision() {
  series_->count({"gha_capacity_reconcile_skips_total", "Decisions not taken."}, {{"reason", "stale_view"}});
}

void PoolMetrics::count_job(const model::JobEvent& event) {
  using Kind = model::JobEvent::Kind;
  if (event.runner_name.empty() || series_->is_replay(event)) return;
  Labels labels = series_->labels_of(event);
  labels["event_name"] = series_->bounded(event.event_name);
  const auto observe = [&](const Definition& definition, std::optional<Time> from, std::optional<Time> to) {
    if (from && to) series_->get<Histogram>(definition, labels, job_buckets).Observe(seconds_between(*from, *to));
  };
  if (event.kind == Kind::started) {
    series_->count({"gha_started_jobs_total", "Jobs started."}, labels);
    observe({"gha_job_startup_duration_seconds", "From a job's assignment to its start."}, event.assigned_at,
            event.started_at);
    // A bucket for each repository would multiply the series again.
    if (const auto queued_at = event.queued_at ? event.queued_at : event.assigned_at; queued_at && event.started_at) {
      series_
          ->get<Histogram>({"berth_job_queue_duration_seconds", "From being queued to a job's start."}, {},
                           queue_buckets)
          .Observe(seconds_between(*queued_at, *event.started_at));
    }
  } else if (event.kind == Kind::completed) {
    labels["job_result"] = series_->bounded(event.result);
    series_->count({"gha_completed_jobs_total", "Jobs completed."}, labels);
    observe({"gha_job_execution_duration_seconds", "From a job's start to its end."}, event.started_at,
            event.finished_at);
  }
}

void PoolMetrics::count_creation(bool succeeded) {
  series_->count({"gha_capacity_pair_creates_total", "Slots created."}, {{"result", result_of(succeeded)}});
}

void PoolMetrics::count_deletion(plan::Why why, bool succeeded) {
  series_->count({"gha_capacity_pair_deletes_total", "Slots deleted."},
                 {{"reason", std::string(to_text(why))}, {"result", result_of(succeeded)}});
}

void PoolMetrics::count_notice(const plan::Notice& notice) {
  const Labels labels{{"reason", explain::in_words(notice).reason}};
  if (is_surprise(notice)) {
    series_->count({"berth_github_surprises_total", "Times that GitHub did not do as Berth assumes."}, labels);
  } else {
    series_->count({"berth_losses_total", "Runners and room that were lost."}, labels);
  }
}

void PoolMetrics::count_feed_request(bool succeeded, std::chrono::duration<double> took) {
  const Labels labels{{"result", result_of(succeeded)}};
  series_->count({"gha_capacity_hud_requests_total", "Readings of the queue feed."}, labels);
  series_
      ->get<Histogram>({"gha_capacity_hud_request_duration_seconds", "Time to read the queue feed."}, labels,
                       work_buckets)
      .Observe(took.count());
}

}  // namespace berth::control
