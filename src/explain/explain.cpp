#include "explain/explain.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <ranges>
#include <utility>

#include "base/text.hpp"
#include "explain/steps.hpp"

namespace berth::explain {
namespace {

using Condition = PoolStatus::Condition;

constexpr std::array health_names{"ok", "paused", "deleting", "limited", "waiting", "unknown", "blocked"};
constexpr std::array cause_names{"Full",    "TooSmall",    "Cordoned", "NotReady",
                                 "Tainted", "NotSelected", "HasRoom",  "SetAside"};

/// Keeps sums of a status that somebody has edited from overflowing.
std::int64_t count_in(JsonView field) {
  return std::clamp<std::int64_t>(field.integer(), 0, std::numeric_limits<int>::max());
}

Finding from_condition(const Condition& condition, Health health) {
  return {.health = health,
          .reason = condition.reason,
          .message = condition.message,
          .remedies = {remedy_for(condition.reason)}};
}

/// The total that the pool would offer if nothing limited it.
std::int64_t total_wanted(const PoolStatus& status) {
  return std::max({status.members + status.wanted, status.assigned + status.queued.value_or(0), status.offered});
}

class Inquiry {
 public:
  Inquiry(const Evidence& evidence, Time now) : evidence_(evidence), status_(*evidence.status), now_(now) {}

  std::vector<Finding> run() {
    if (status_.conditions.empty()) {
      return {{.health = Health::unknown,
               .reason = "NoStatus",
               .message = "no operator has reported on this pool",
               .remedies = {"Check that `berth run` is running, and that its --namespaces include this one."}}};
    }
    if (evidence_.is_unattended) {
      return {
          {.health = Health::unknown,
           .reason = "OperatorStopped",
           .message = "its operator has stopped, so the last status is old",
           .remedies = {"Look at the operator's pods and their logs; `berth doctor` names its Lease, if it has one."}}};
    }
    check_ready();
    if (status_.is_stale()) return std::move(findings_);
    // It is the cause of the wait for room, if there is one.
    if (status_.wanted > status_.reserved) add_if_false("NodesHealthy", Health::waiting);
    check_share();
    check_room();
    check_ceiling();
    check_jobs();
    add_if_false("NodesHealthy", Health::limited);
    for (const std::string_view type :
         {"RunnersHealthy", "Sized", "DemandKnown", "HasRequests", "PrioritiesOrdered", "PlaceholdersMatch",
          "ArchitectureKnown", "Recorded", "VaultRead", "RunnerCurrent"})
      add_if_false(type, Health::ok);
    check_probe();
    check_age();
    std::ranges::stable_sort(findings_, std::greater(), &Finding::health);
    return std::move(findings_);
  }

 private:
  [[nodiscard]] bool has(std::string_view reason) const {
    return std::ranges::contains(findings_, reason, &Finding::reason);
  }

  /// Ready repeats the condition at fault, which is then told once.
  void add_if_false(std::string_view type, Health health) {
    const Condition* condition = status_.find(type);
    if (condition != nullptr && !condition->holds && !has(condition->reason))
      findings_.push_back(from_condition(*condition, health));
  }

  void check_ready() {
    const Condition* ready = status_.find("Ready");
    const Condition* scheduled = status_.find("Scheduled");
    if (ready == nullptr) return;
    if (ready->reason == "Paused") {
      const bool by_flag = evidence_.spec->paused;
      findings_.push_back({.health = Health::paused,
                           .reason = "Paused",
                           .message = by_flag ? "spec.paused is true" : "spec.maxRunners is 0",
                           .remedies = {by_flag ? "Set spec.paused to false." : "Raise spec.maxRunners."}});
    } else if (status_.is_stale() || scheduled == nullptr || scheduled->reason != ready->reason) {
      Health health = Health::blocked;
      if (ready->reason == "Progressing") health = Health::waiting;
      if (ready->reason == "Deleting") health = Health::deleting;
      add_if_false("Ready", health);
    }
  }

  void check_share() {
    const Condition* granted = status_.find("RoomGranted");
    add_if_false("RoomGranted",
                 granted != nullptr && granted->reason == "AtBudget" && status_.wanted <= status_.reserved
                     ? Health::limited
                     : Health::waiting);
  }

  void check_room() {
    std::vector<Finding> counted_out = explain_unschedulable(evidence_, now_);
    for (const std::string_view type : {"Scheduled", "Reserved"}) {
      const Condition* condition = status_.find(type);
      if (condition == nullptr) continue;
      // The count of nodes says the same, and better.
      constexpr std::array covered{"Unschedulable", "ScaleUpDelayed", "Reserving"};
      if (counted_out.empty() || !std::ranges::contains(covered, condition->reason))
        add_if_false(type, Health::waiting);
    }
    findings_.append_range(std::views::as_rvalue(counted_out));
  }

  void check_ceiling() {
    if (has("Paused") || has("Deleting")) return;
    const Condition* sized = status_.find("Sized");
    if (sized != nullptr && sized->reason == "NoRoom") {
      findings_.push_back(from_condition(*sized, Health::blocked));
      findings_.back().message = "the ceiling is 0: " + sized->message;
      return;
    }
    const auto& workers = evidence_.spec->workers;
    const Condition* reserved = status_.find("Reserved");
    const std::int64_t demand = workers ? workers->replicas : status_.assigned + status_.queued.value_or(0);
    const bool at_ceiling =
        reserved != nullptr && (reserved->reason == "AtCeiling" || reserved->reason == "AtMaxRunners");
    if (status_.ceiling && (at_ceiling || demand > *status_.ceiling)) {
      // A pool whose spare merely fills its ceiling turns no work away.
      const bool binds = workers ? demand > *status_.ceiling : demand >= *status_.ceiling;
      findings_.push_back(ceiling_finding(binds ? Health::limited : Health::ok, sized));
    } else if (reserved != nullptr && reserved->reason == "AtReserveMax" && !workers) {
      findings_.push_back(from_condition(*reserved, status_.queued > status_.wanted ? Health::limited : Health::ok));
    }
  }

  [[nodiscard]] Finding ceiling_finding(Health health, const Condition* sized) const {
    const model::PoolSpec& spec = *evidence_.spec;
    // Measured memory use can hold the ceiling below maxRunners.
    const bool by_maximum = spec.max_runners == status_.ceiling;
    Finding finding{.health = health,
                    .reason = by_maximum ? "AtMaxRunners" : "AtCeiling",
                    .message = formatted("the pool is at its ceiling of {}", *status_.ceiling)};
    if (by_maximum) finding.message += ", which is maxRunners";
    if (!by_maximum && sized != nullptr) finding.message += ": " + sized->message;
    const bool by_volume = sized != nullptr && sized->reason == "Volume";
    finding.remedies.push_back(remedy_for(by_volume ? "AtVolume" : finding.reason));
    if (spec.autoscale && !by_maximum)
      finding.remedies.emplace_back("The ceiling follows memory use: free some, or raise autoscale.memoryBudget.");
    return finding;
  }

  void check_jobs() {
    add_if_false("JobPodsPlaced", Health::waiting);
    if (status_.queued > 0 && status_.offered > status_.assigned) {
      findings_.push_back({.reason = "AwaitingGitHub",
                           .message = formatted("room is on offer, and GitHub has yet to assign {}",
                                                counted(*status_.queued, "queued job")),
                           .remedies = {"A job that GitHub has taken back waits about five minutes. If it lasts "
                                        "longer, check that the runner group admits its repository."}});
    }
    if (status_.without_room == 0) return;
    findings_.push_back(
        {.health = Health::waiting,
         .reason = "JobsWithoutRoom",
         .message = formatted("{} {} no room yet", counted(status_.without_room, "taken job"),
                              status_.without_room == 1 ? "has" : "have"),
         .remedies = {"Taken jobs get the next room. To take none ahead of room, keep reserve.floor at 0 and "
                      "reserve.spare above 0."}});
  }

  /// Otherwise a pool would seem to want many slots for no job at all.
  void check_probe() {
    const model::PoolSpec& spec = *evidence_.spec;
    if (spec.workers || spec.demand.has_source() || !spec.reserve.schedules.empty() || status_.queued > 0) return;
    const std::int64_t guessed = total_wanted(status_) - status_.assigned - spec.min_runners - spec.reserve.spare;
    if (guessed <= 0 || status_.wanted <= std::max<std::int64_t>(spec.reserve.spare, status_.reserved)) return;
    if (spec.reserve.max_probe == 0 || status_.without_room > 0) return;
    findings_.push_back(
        {.reason = "Probing",
         .message = "GitHub hides its queue, so the slots wanted beyond the spare are a guess",
         .remedies = {"To reserve for just the jobs that wait, set demand.poll, demand.webhook or demand.feed."}});
  }

  /// A status outlives the operator that wrote it.
  void check_age() {
    const auto is_placeholder_up = [](const PodEvidence& entry) {
      return is_placeholder(entry.pod->role) && entry.pod->occupies_node();
    };
    std::string sign;
    if (evidence_.generation > status_.generation) {
      sign = "the status is about an earlier version of the spec";
    } else if (evidence_.nodes != nullptr && status_.reserved > 0 &&
               std::ranges::none_of(evidence_.pods, is_placeholder_up)) {
      sign =
          formatted("the status counts {}, but no placeholder is running", counted(status_.reserved, "secured slot"));
    }
    if (sign.empty()) return;
    findings_.push_back({.reason = "StatusBehind",
                         .message = sign,
                         .remedies = {"If this lasts more than a few seconds, check that the operator is running."}});
  }

  const Evidence& evidence_;
  const PoolStatus& status_;
  Time now_;
  std::vector<Finding> findings_;
};

std::string headline_of(const Evidence& evidence) {
  const PoolStatus& status = *evidence.status;
  if (status.conditions.empty()) return "no status";
  if (evidence.is_unattended || status.is_stale()) return "no current status";
  if (const auto& workers = evidence.spec->workers)
    return formatted("{} of {} ready", status.running, counted(workers->replicas, "worker"));
  const Condition* ready = status.find("Ready");
  const std::int64_t wanted = ready != nullptr && ready->reason == "Deleting" ? status.offered : total_wanted(status);
  return wanted == 0 ? "offering nothing" : formatted("offering {} of {} wanted", status.offered, wanted);
}

Json describe(const Finding& finding) {
  JsonArray nodes;
  for (const NodeCause& cause : finding.nodes) {
    nodes.push_back({{"cause", cause_names.at(std::to_underlying(cause.kind))},
                     {"subject", cause.subject},
                     {"count", cause.count},
                     {"text", cause.predicate()},
                     {"examples", to_json(cause.examples)}});
  }
  return {{"state", to_text(finding.health)},
          {"reason", finding.reason},
          {"message", finding.message},
          {"detail", finding.detail},
          {"nodes", std::move(nodes)},
          {"burstInSeconds", finding.burst_in ? Json(*finding.burst_in / 1s) : Json()},
          {"remedies", to_json(finding.remedies)}};
}

}  // namespace

std::string_view to_text(Health health) {
  return health_names.at(std::to_underlying(health));
}

const Condition* PoolStatus::find(std::string_view type) const {
  const auto found = std::ranges::find(conditions, type, &Condition::type);
  return found == conditions.end() ? nullptr : &*found;
}

bool PoolStatus::is_stale() const {
  // Ready may say Deleting instead.
  return std::ranges::contains(conditions, "ClusterViewStale", &Condition::reason);
}

std::string PoolStatus::Share::text() const {
  if (!fair) return "";
  std::string words = formatted("using {} of a fair share of {}", counted(used, "slot"),
                                *fair == 0 ? "under one" : std::to_string(*fair));
  if (borrowed > 0) words += formatted(", so borrowing {}", borrowed);
  if (!budgets.empty()) words += "; under Budget " + join(budgets, ", ");
  if (!waits_for.empty()) words += "; waiting for " + join(waits_for, ", ");
  return words;
}

PoolStatus read_pool_status(JsonView status) {
  const JsonView jobs = status["jobs"];
  const JsonView runners = status["runners"];
  PoolStatus read{.generation = status["observedGeneration"].integer(),
                  .ceiling = status["ceiling"].optional_integer(),
                  .offered = count_in(status["offered"]),
                  .wanted = count_in(status["wanted"]),
                  .reserved = count_in(status["reserved"]),
                  .queued = jobs["queued"] ? std::optional(count_in(jobs["queued"])) : std::nullopt,
                  .assigned = count_in(jobs["assigned"]),
                  .without_room = count_in(jobs["withoutRoom"]),
                  .running = count_in(jobs ? jobs["running"] : status["readyReplicas"]),
                  .members = count_in(runners["starting"]) + count_in(runners["idle"]) + count_in(runners["busy"]) +
                             count_in(status["replicas"])};
  const JsonView share = status["share"];
  read.share = {.fair = share["fair"].optional_integer(),
                .used = count_in(share["used"]),
                .borrowed = count_in(share["borrowed"])};
  for (const std::string& pool : share["waitsFor"].strings()) read.share.waits_for.push_back(printable(pool, 130));
  for (const std::string& name : share["budgets"].strings()) read.share.budgets.push_back(printable(name, 253));
  for (const JsonView condition : status["conditions"].array()) {
    read.conditions.push_back({.type = condition["type"].string(),
                               .holds = condition["status"].view() == "True",
                               .reason = printable(condition["reason"].view(), 100),
                               .message = printable(condition["message"].view(), 32'768)});
  }
  return read;
}

Explanation explain(const Evidence& evidence, Time now) {
  Explanation explanation{.headline = headline_of(evidence), .findings = Inquiry(evidence, now).run()};
  if (!explanation.findings.empty()) explanation.health = explanation.findings.front().health;
  explanation.is_current = explanation.health != Health::unknown && !evidence.status->is_stale();
  explanation.summary =
      formatted("{}: {}", explanation.headline,
                explanation.health == Health::ok ? "nothing is held back" : explanation.findings.front().message);
  return explanation;
}

JsonObject describe_pool(const model::Key& pool, const Evidence& evidence, const Explanation& explanation) {
  const PoolStatus& status = *evidence.status;
  const auto& workers = evidence.spec->workers;
  JsonObject described{{"namespace", pool.space},
                       {"name", pool.name},
                       {"kind", workers ? "WorkerPool" : "RunnerPool"},
                       {"state", to_text(explanation.health)},
                       {"current", explanation.is_current},
                       {"headline", explanation.headline},
                       {"summary", explanation.summary},
                       {"running", status.running},
                       {"reserved", status.reserved},
                       {"wanted", status.wanted},
                       {"ceiling", status.ceiling ? Json(*status.ceiling) : Json()}};
  described["share"] = {{"fair", status.share.fair ? Json(*status.share.fair) : Json()},
                        {"used", status.share.used},
                        {"borrowed", status.share.borrowed},
                        {"waitsFor", to_json(status.share.waits_for)},
                        {"budgets", to_json(status.share.budgets)},
                        {"text", status.share.text()}};
  if (workers) {
    described["replicas"] = workers->replicas;
  } else {
    described["queued"] = status.queued ? Json(*status.queued) : Json();
    described["assigned"] = status.assigned;
    described["offered"] = status.offered;
  }
  JsonArray& findings = array_at(described, "findings");
  for (const Finding& finding : explanation.findings) findings.push_back(describe(finding));
  return described;
}

}  // namespace berth::explain
