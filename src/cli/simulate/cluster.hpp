#pragma once

#include "cli/input/survey.hpp"
#include "forecast/sweep.hpp"
#include "simulate/scenario.hpp"

// From a survey to the model's cluster.
namespace berth::cli {

inline constexpr std::string_view boot_time_annotation = "berth.dev/boot-time";
inline constexpr std::string_view hourly_price_annotation = "berth.dev/hourly-price";

/// What flags say, which goes before annotations. The empty name stands for every group.
struct NodeFacts {
  std::map<std::string, Duration> boot_times;
  std::map<std::string, double> group_prices;
  std::optional<double> fixed_price;
};

Result<Duration> parse_boot_time(std::string_view text);
Result<double> parse_price(std::string_view text);

struct ModelCluster {
  simulate::Scenario scenario;
  /// The scenario's pools, then its groups.
  std::vector<Json> objects;
  /// What was assumed, as sentences.
  std::vector<std::string> notes;
};

Result<ModelCluster> model_cluster(const Survey& survey, const NodeFacts& facts);

/// The scenario after the patches, with each patched pool's pods drawn anew. It fails where the API server would.
Result<simulate::Scenario> with_patches(const ModelCluster& cluster, const std::vector<forecast::Patch>& patches);

}  // namespace berth::cli
