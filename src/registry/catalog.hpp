#pragma once

#include "net/semaphore.hpp"
#include "registry/host_credentials.hpp"
#include "registry/inspect.hpp"

namespace berth::registry {

struct CatalogOptions {
  ClientOptions client;
  CredentialPaths paths;
  /// As read from `paths` at start-up.
  CredentialFiles files;
  std::vector<Proxy> proxies;
  /// Patterns of images that are never asked for anonymously.
  std::vector<std::string> private_patterns;
  std::int64_t cache_size = 4096;
  Duration cache_lifetime = 10min;
};

/// Knows the platforms of images. An answer is kept by image and by the asker's credentials for it, so that nobody
/// learns of an image through another's Secret.
class Catalog {
 public:
  /// How long the last good answer stands in for a registry that is down.
  static constexpr Duration max_staleness = 24h;
  /// With a last good answer at hand, nobody waits longer than this for a better one.
  static constexpr Duration refresh_patience = 1s;
  static constexpr Duration look_up_limit = 60s;
  static constexpr int look_ups_per_host = 8;
  static constexpr std::size_t max_images = 64;
  static constexpr std::size_t max_credentials = 16;

  struct Query {
    std::vector<std::string> images;
    /// The asker's own, in the order to try them. Berth's come after them, and anonymous access last.
    std::vector<std::shared_ptr<const Keyring>> keyrings;
    /// Look-ups go on after it, for the next asker.
    Time deadline;
    /// An older answer is checked again, even within its lifetime.
    Duration max_age = Duration::max();
    /// Also find out how each image starts.
    bool reads_start = false;
  };

  Catalog(CatalogOptions options, Metrics* metrics);

  [[nodiscard]] Duration cache_lifetime() const { return options_.cache_lifetime; }

  /// An answer for each image, in order.
  net::Task<std::vector<model::ImagePlatforms>> look_up(Query query);

 private:
  struct Knowledge {
    std::optional<Inspection> good;
    Time good_at;
    /// Why the latest look-up failed, if it did.
    std::string error;
    net::Backoff backoff{2s, 1min};
  };
  using Ticket = Memo<Knowledge>::Ticket;

  Result<Ticket> ask(std::string_view name, const Query& query);
  net::Task<Loaded<Knowledge>> load(Reference image, std::vector<Credential> credentials, Knowledge known,
                                    bool reads_start);
  net::Task<> try_all(Reference image, std::vector<Credential> credentials, Inspection previous, bool reads_start,
                      Outcome<Inspection>* outcome);

  CatalogOptions options_;
  Metrics* metrics_;
  Client client_;
  HostCredentials host_credentials_;
  /// So that a slow registry holds up only its own images.
  Lru<std::shared_ptr<net::Semaphore>> gates_{Memo<Knowledge>::max_loading};
  Memo<Knowledge> known_;
};

}  // namespace berth::registry
