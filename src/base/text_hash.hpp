#pragma once

#include <string_view>

#include <boost/container_hash/hash.hpp>

namespace berth {

/// Lets a table whose keys are strings be asked with a view.
struct TextHash : boost::hash<std::string_view> {
  using is_transparent = void;
  using is_avalanching = std::true_type;
};

}  // namespace berth
