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
  /// Of the outermost manifest.
  std::string digest;
  /// Otherwise the same digest might give other platforms later.
  bool is_whole = false;
  /// As in model::ImagePlatforms.
  std::optional<bool> starts_by_itself;
};

/// Reads an image's platforms with one credential. It fails rather than give a part of them.
/// `reads_start` costs an index two more requests.
/// If the name still leads to `previous`, that costs one HEAD, which Docker Hub does not count as a pull.
net::Task<Outcome<Inspection>> inspect(Client* client, Reference image, Credential credential, Inspection previous,
                                       bool reads_start = false);

}  // namespace berth::registry
