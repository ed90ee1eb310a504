#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "base/name.hpp"
#include "base/time.hpp"
#include "model/resources.hpp"
#include "model/verdicts.hpp"

// What is known of one job. Whatever is empty or unset is not known.
namespace berth::history {

using model::Cause;

enum class Outcome { waiting, running, succeeded, failed, canceled, unknown };

std::string_view to_text(Outcome outcome);
std::string_view name_of(Cause cause);
std::vector<std::string> cause_names();
std::vector<std::string> outcome_names();

/// Room on a kind of node.
struct Holding {
  /// Those of the node's labels that prices may go by, as "a=b,c=d".
  Name node_labels;
  model::Resources requests;
  /// The largest part that they are of any of the node's resources.
  double node_share = 0;

  bool operator==(const Holding&) const = default;
};

/// One of a job's pods, or the room that was kept for one.
struct PodRecord {
  /// "runner", "workflow" or "step".
  Name role;
  Name name;
  Name node;
  Holding holding;
  /// By container.
  std::map<std::string, model::Resources> peaks;

  /// The sum of those.
  [[nodiscard]] model::Resources peak() const;
  bool operator==(const PodRecord&) const = default;
};

/// The reason while nothing holds the pool back. It is none for a job that the pool has taken.
inline constexpr std::string_view awaiting_github = "AwaitingGitHub";

/// What held the pool back while the job had no room.
struct Wait {
  std::string reason;
  std::string message;
  Duration length{};

  bool operator==(const Wait&) const = default;
};

struct Mishap {
  Cause cause = Cause::none;
  Name role;
  Name pod;
  Name container;
  /// In Kubernetes' words.
  std::string detail;
  /// The end of a crashed runner's.
  std::string log;
  /// For a workflow or step pod whose node was lost: since when that pod is known to have been out of reach.
  std::optional<Time> since;
  /// What a container had that ran out of memory: the larger of its request and its limit.
  model::Milli memory = 0;

  bool operator==(const Mishap&) const = default;
};

struct Record {
  /// How often that of a running job is stored again.
  static constexpr Duration refresh_spacing = 5min;

  /// CLUSTER/NAMESPACE/NAME.
  std::string pool;
  std::string budget;
  /// GitHub's ID in its messages, which is not the number in the job's URL.
  std::string job;
  /// "https://github.com".
  std::string server;
  /// OWNER/NAME.
  std::string repository;
  std::string workflow_ref;
  std::string name;
  std::string event;
  std::int64_t run = 0;
  std::vector<std::string> labels;
  std::string runner;

  std::optional<Time> queued_at;
  /// The first is set only once GitHub has taken it back.
  std::optional<Time> first_assigned_at;
  std::optional<Time> assigned_at;
  /// Of its runner's pod. One that was idle was bound and ran before the job came.
  std::optional<Time> bound_at;
  std::optional<Time> running_at;
  std::optional<Time> started_at;
  /// When its workflow pod ran.
  std::optional<Time> working_at;
  std::optional<Time> ended_at;
  /// When it was last known to run, in case its end never is.
  std::optional<Time> seen_at;
  /// Since when its runner's node had then not answered.
  std::optional<Time> silent_at;

  /// How often GitHub took it back from this pool.
  int requeues = 0;
  std::vector<Wait> waits;
  std::vector<PodRecord> pods;

  Outcome outcome = Outcome::waiting;
  /// The outcome is GitHub's word, and not concluded from the pods.
  bool is_confirmed = false;
  /// What befell its own pods, and the last of the runners that failed to start while it waited.
  std::optional<Mishap> mishap;
  std::optional<Mishap> setback;
  /// What came of re-running it, in words.
  std::string rerun;

  [[nodiscard]] bool is_open() const { return outcome <= Outcome::running; }
  /// For a running job whose record has missed two refreshes: when it was last seen.
  [[nodiscard]] std::optional<Time> neglected_since(Time now) const;
  /// What ended it; null unless that was the infrastructure.
  [[nodiscard]] const Mishap* fate() const;
  /// The file's name, or its whole path if it is another repository's.
  [[nodiscard]] std::string workflow() const;
  [[nodiscard]] std::string run_url() const;
  /// Null if it has none.
  [[nodiscard]] const PodRecord* pod(std::string_view role) const;
  [[nodiscard]] model::Resources requests() const;
  /// The earliest time at which the job is known to have existed.
  [[nodiscard]] Time first_seen() const;
  /// From being queued until its steps could begin, and from its start to its end.
  [[nodiscard]] std::optional<Duration> waited() const;
  [[nodiscard]] std::optional<Duration> ran() const;

  bool operator==(const Record&) const = default;
};

/// Two accounts of one job as one. Taking the same news twice changes nothing, so writes can be repeated.
Record merge(Record known, const Record& news);

/// The parts of CLUSTER/NAMESPACE/NAME.
struct PoolName {
  explicit PoolName(std::string_view whole);

  std::string cluster;
  std::string space;
  std::string name;
};

/// As it is stored and sent, without what is unknown.
JsonObject encode(const Record& record);
Record decode_record(JsonView object);

/// For programs: the same, with null for what is unknown, and with sums.
JsonObject describe(const Record& record);

}  // namespace berth::history
