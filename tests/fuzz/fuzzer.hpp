#pragma once

#include <functional>
#include <random>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "base/json.hpp"

namespace berth::fuzz {

/// The same numbers with every standard library, which the distributions do not promise.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::size_t below(std::size_t limit) { return engine_() % limit; }
  const auto& pick(const auto& items) { return items[below(items.size())]; }

 private:
  std::mt19937_64 engine_;
};

struct Target {
  /// Valid inputs to start from.
  std::vector<std::string> samples;
  /// Pieces of the grammar.
  std::vector<std::string> words;
  int runs = 20'000;
  /// Half of the changes then replace a value in the JSON or YAML, and keep the syntax.
  bool structured = false;
  /// Checks the properties with gtest's macros. True if the parser accepted the input.
  std::function<bool(const std::string& input, Random& random)> check;
};

/// Checks the samples, then changed copies of accepted inputs, until the first failure. That, a crash or a hang prints
/// the input and the seed. BERTH_FUZZ_SEED chooses other inputs, and BERTH_FUZZ_SCALE multiplies the runs.
void run(const Target& target);

/// Fit for a status or a log: valid UTF-8 with no control character.
bool is_one_line(std::string_view text);

}  // namespace berth::fuzz
