#pragma once

#include "registry/client.hpp"

namespace berth::registry {

/// Indexes within indexes, counting the outermost.
inline constexpr int max_index_depth = 4;
/// The entries of all an image's indexes, attestations aside.
inline constexpr std::size_t max_index_entries = 64;

struct Inspection {
  /// Sorted.
  std::vector<model::Platform> platforms;
  /// Of the outermost manifest. Empty if the same digest might give other platforms later.
  std::string digest;
};

/// Reads an image's platforms with one credential. It fails rather than give a part of them.
/// If the name still leads to `previous`, that costs one HEAD, which Docker Hub does not count as a pull.
net::Task<Outcome<Inspection>> inspect(Client* client, Reference image, Credential credential, Inspection previous);

}  // namespace berth::registry
