#pragma once

#include <cstdint>

namespace berth {

/// SplitMix64's finaliser: neighbouring inputs give unrelated outputs.
constexpr std::uint64_t scramble(std::uint64_t value) {
  value = (value ^ (value >> 30U)) * 0xBF58476D1CE4E5B9U;
  value = (value ^ (value >> 27U)) * 0x94D049BB133111EBU;
  return value ^ (value >> 31U);
}

}  // namespace berth
