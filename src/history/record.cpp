#include "history/record.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace berth::history {
namespace {

/// Messages about one assignment may round its time differently.
constexpr Duration same_moment = 500ms;

template <class T>
void fill(T& known, const T& news) {
  if (known == T()) known = news;
}

Duration total(const std::vector<Wait>& waits) {
  Duration sum{};
  for (const Wait& wait : waits) sum += wait.length;
  return sum;
}

void merge_pods(std::vector<PodRecord>& known, const std::vector<PodRecord>& news) {
  for (const PodRecord& pod : news) {
    const auto same = std::ranges::find(known, pod.role, &PodRecord::role);
    if (same == known.end()) {
      known.push_back(pod);
      continue;
    }
    fill(same->name, pod.name);
    // A node that has gone has no labels any more.
    if (!pod.node.empty() && (pod.node != same->node || pod.holding.node_share > 0)) {
      same->node = pod.node;
      same->holding = pod.holding;
    }
    for (const auto& [container, peak] : pod.peaks) same->peaks[container].raise_to(peak);
  }
}

void merge_mishap(std::optional<Mishap>& known, const std::optional<Mishap>& news) {
  if (!news) return;
  const std::string log = known && known->pod == news->pod ? known->log : "";
  known = news;
  fill(known->log, log);
}

int certainty(const Record& record) {
  if (record.is_confirmed) return 4;
  if (record.is_open()) return record.outcome == Outcome::running ? 1 : 0;
  return record.outcome == Outcome::unknown ? 2 : 3;
}

void merge_outcome(Record& known, const Record& news) {
  // It was given up while it waited, and has started after all.
  const bool is_revived = known.outcome == Outcome::unknown && known.runner.empty() && !news.runner.empty();
  if (certainty(news) > certainty(known) || is_revived) {
    known.outcome = news.outcome;
    known.is_confirmed = news.is_confirmed;
  }
  if (news.seen_at && news.seen_at >= known.seen_at)
    std::tie(known.seen_at, known.silent_at) = std::tie(news.seen_at, news.silent_at);
  // GitHub notices a dead runner minutes late. But one that seemed dead may have lived.
  if (news.outcome == Outcome::succeeded && news.ended_at) known.ended_at = news.ended_at;
  if (news.ended_at && known.outcome != Outcome::succeeded)
    known.ended_at = std::min(known.ended_at.value_or(Time::max()), *news.ended_at);
}

/// The recorder may have forgotten that the pool had the job before, and would blame GitHub for that time too.
std::vector<Wait> until_taken(std::vector<Wait> waits, const Record& record) {
  const auto idle = std::ranges::find(waits, awaiting_github, &Wait::reason);
  if (!record.first_assigned_at || idle == waits.end()) return waits;
  idle->length = std::min(idle->length, *record.first_assigned_at - record.first_seen());
  if (idle->length <= 0s) waits.erase(idle);
  std::ranges::stable_sort(waits, std::greater(), &Wait::length);
  return waits;
}

void begin_again(Record& record) {
  ++record.requeues;
  if (!record.first_assigned_at) record.first_assigned_at = record.assigned_at;
  record.outcome = Outcome::waiting;
  record.is_confirmed = false;
  record.runner.clear();
  record.pods.clear();
  record.mishap.reset();
  record.assigned_at = record.bound_at = record.running_at = record.started_at = record.working_at = record.ended_at =
      std::nullopt;
}

}  // namespace

model::Resources PodRecord::peak() const {
  model::Resources sum;
  for (const auto& [container, peak] : peaks) sum += peak;
  return sum;
}

const Mishap* Record::fate() const {
  if (is_open() || outcome == Outcome::succeeded) return nullptr;
  if (mishap) return &*mishap;
  return setback && !started_at && outcome == Outcome::canceled ? &*setback : nullptr;
}

std::string Record::workflow() const {
  const std::string path = workflow_ref.substr(0, workflow_ref.find('@'));
  const std::string own = lowercase(repository) + "/.github/workflows/";
  return lowercase(path).starts_with(own) ? path.substr(own.size()) : path;
}

std::string Record::run_url() const {
  return server.empty() || repository.empty() || run == 0 ? ""
                                                          : formatted("{}/{}/actions/runs/{}", server, repository, run);
}

const PodRecord* Record::pod(std::string_view role) const {
  const auto found = std::ranges::find_if(pods, [&](const PodRecord& each) { return each.role == role; });
  return found == pods.end() ? nullptr : &*found;
}

model::Resources Record::requests() const {
  model::Resources sum;
  for (const PodRecord& each : pods) sum += each.holding.requests;
  return sum;
}

Time Record::first_seen() const {
  for (const auto& time : {queued_at, assigned_at, started_at, running_at, ended_at}) {
    if (time) return *time;
  }
  return {};
}

std::optional<Duration> Record::waited() const {
  if (!queued_at || !started_at) return std::nullopt;
  return std::max<Duration>(working_at.value_or(*started_at) - *queued_at, 0s);
}

std::optional<Time> Record::neglected_since(Time now) const {
  const std::optional<Time> last = std::max(seen_at, started_at);
  return outcome == Outcome::running && last && now - *last > 2 * refresh_spacing + 1min ? last : std::nullopt;
}

std::optional<Duration> Record::ran() const {
  if (!started_at || !ended_at) return std::nullopt;
  return std::max<Duration>(*ended_at - *started_at, 0s);
}

Record merge(Record known, const Record& news) {
  if (known.assigned_at && news.assigned_at) {
    const bool has_run =
        known.outcome == Outcome::running || known.outcome == Outcome::succeeded || known.outcome == Outcome::failed;
    if (known.requeues > 0 && *news.assigned_at + same_moment < *known.assigned_at) return known;
    if (!has_run && *news.assigned_at > *known.assigned_at + same_moment) begin_again(known);
  }
  merge_outcome(known, news);
  for (const auto text : {&Record::pool, &Record::budget, &Record::job, &Record::server, &Record::repository,
                          &Record::workflow_ref, &Record::name, &Record::event, &Record::runner})
    fill(known.*text, news.*text);
  for (const auto time : {&Record::queued_at, &Record::first_assigned_at, &Record::assigned_at, &Record::bound_at,
                          &Record::running_at, &Record::started_at, &Record::working_at})
    fill(known.*time, news.*time);
  fill(known.run, news.run);
  fill(known.labels, news.labels);
  known.requeues = std::max(known.requeues, news.requeues);
  std::vector<Wait> waits = until_taken(news.waits, known);
  known.waits = until_taken(std::move(known.waits), known);
  if (total(waits) > total(known.waits)) known.waits = std::move(waits);
  merge_pods(known.pods, news.pods);
  merge_mishap(known.mishap, news.mishap);
  merge_mishap(known.setback, news.setback);
  if (!news.rerun.empty()) known.rerun = news.rerun;
  return known;
}

PoolName::PoolName(std::string_view whole) {
  std::vector<std::string> parts = split(whole, '/');
  parts.resize(3);
  cluster = std::move(parts[0]);
  space = std::move(parts[1]);
  name = std::move(parts[2]);
}

}  // namespace berth::history
