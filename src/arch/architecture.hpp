#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/platform.hpp"

// Which architectures a pod may land on. docs/architectures.md has the table.
namespace berth::arch {

struct ArchPolicy {
  /// "arm64", or with the CPU level that all such nodes have, "amd64/v3". Empty for all.
  std::vector<std::string> schedulable;
  /// Empty if none is stated.
  std::string preferred;
  /// A stated preference is weighted instead of pinned.
  bool soft_preference = false;
  std::string os = "linux";
  std::vector<std::string> match_node_labels;

  [[nodiscard]] bool can_have(std::string_view architecture) const;
};

/// What the decision, and the look-up before it, read of a pod.
struct ArchSubject {
  enum class Kind {
    pod,
    /// A DaemonSet's template or pod, or a pod that names its node. A preference could only strand it.
    tied,
    /// A pool's template, which only the pool's own preference applies to.
    pool,
  };

  Kind kind = Kind::pod;
  /// Of init containers and containers, without duplicates.
  std::vector<std::string> images;
  std::vector<std::string> pull_secrets;
  std::string service_account;
  /// Empty unless the pod says.
  std::string os;
  std::string preference;
  StringMap labels;
  /// Its selector, or each of its required terms, names the architecture.
  bool has_chosen = false;
  /// Some terms do, required or preferred.
  bool has_leaning = false;
};

/// `pod` is a pod or a pod template.
ArchSubject read_pod(JsonView pod, const ArchPolicy& policy);
ArchSubject read_pool(JsonView pod_spec, std::string preference);

/// What is added to a pod's spec. All parts may be empty.
struct ArchRule {
  /// ANDed into every required term, unless one is pinned.
  std::vector<std::string> allowed;
  /// Goes into the node selector.
  std::string pinned;
  /// Gets a preferred term.
  std::string weighted;
  int weight = 0;

  bool operator==(const ArchRule&) const = default;
};

struct ArchDecision {
  enum class Outcome {
    /// The pod's own choice stands.
    respected,
    /// No image's platforms are known.
    unknown,
    /// Some are not, so the rule may allow too much. It holds no preference.
    partial,
    decided,
    /// No schedulable architecture runs all the images.
    impossible,
  };

  Outcome outcome = Outcome::unknown;
  ArchRule rule;
  /// From ArchPolicy::match_node_labels; they go into the node selector.
  StringMap node_labels;
  /// Why it is impossible, with each image's platforms.
  std::string refusal;
  /// For the pod's author.
  std::vector<std::string> warnings;
  /// A preference for an architecture that the cluster cannot have.
  std::string ignored_preference;
  /// A preference that some image lacks.
  std::string unmet_preference;
  std::vector<model::ImagePlatforms> images;

  /// Some image's platforms are not known.
  [[nodiscard]] bool incomplete() const { return outcome == Outcome::unknown || outcome == Outcome::partial; }
  /// Where the pod will go if it can; empty if that is up to the scheduler.
  [[nodiscard]] std::string chosen() const;
};

/// `images` answers for `subject.images`, and is not read if the pod has chosen.
ArchDecision decide_architecture(const ArchPolicy& policy, const ArchSubject& subject,
                                 std::vector<model::ImagePlatforms> images);

/// Narrows the spec, and never widens it. Apply it after anything else that adds required terms.
void apply_architecture(const ArchDecision& decision, JsonObject& pod_spec);

/// As apply_architecture, for a pod or a template, whose annotation records the rule.
void apply_and_record(const ArchDecision& decision, JsonObject& pod);
/// Takes a recorded rule out again. False if there was none.
bool undo_recorded(JsonObject& pod);

/// An image that a node certainly cannot run, with its platforms in words. A stale answer proves nothing.
std::optional<std::string> find_misfit(const std::vector<model::ImagePlatforms>& images, const model::Platform& node);

/// "linux/amd64, linux/arm64".
std::string describe(const std::vector<model::Platform>& platforms);

}  // namespace berth::arch
