#pragma once

#include "base/text_hash.hpp"
#include "model/names.hpp"

namespace berth::plan {

struct KeyHash {
  std::size_t operator()(const model::Key& key) const { return TextHash()(key.name) + (31 * TextHash()(key.space)); }
};

}  // namespace berth::plan
