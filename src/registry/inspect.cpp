#include "registry/inspect.hpp"

#include <algorithm>
#include <set>

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace berth::registry {
namespace {

using enum Failure::Kind;

std::string digest_of(std::string_view body) {
  return "sha256:" + to_hex(sha256(body));
}

/// One walk from an image's name down to its platforms.
class Walk {
 public:
  Walk(Client* client, Reference image, Credential credential)
      : client_(client), image_(std::move(image)), credential_(std::move(credential)) {}

  net::Task<Outcome<Inspection>> run(bool reads_start) {
    const auto body = co_await read("manifests", image_.version);
    if (!body) co_return std::unexpected(body.error());

    if (const auto visited = co_await visit(*body, 1); !visited) co_return std::unexpected(visited.error());
    co_await confirm_listed();
    const auto is_absent = [this](const Manifest::Entry& entry) { return absent_.contains(entry.digest); };
    // A server that denies having any of them does not know HEAD, or else no node can pull the image anyway.
    const bool believable = !found_.empty() || !std::ranges::all_of(listed_, is_absent);
    for (const Manifest::Entry& entry : listed_) {
      if (!believable || !is_absent(entry)) found_.insert(*entry.platform);
    }
    if (found_.empty() && !absent_.empty())
      co_return failed(missing, formatted("{} has none of the images that the index lists", image_.host));
    // The images of one index start alike.
    const auto present = std::ranges::find_if_not(listed_, is_absent);
    if (reads_start && !starts_by_itself_.has_value() && present != listed_.end()) {
      const auto manifest = co_await read("manifests", present->digest);
      if (!manifest) co_return std::unexpected(manifest.error());
      if (const auto visited = co_await visit(*manifest, 2); !visited) co_return std::unexpected(visited.error());
    }
    co_return Inspection{
        {found_.begin(), found_.end()}, digest_of(*body), confirmed_ && absent_.empty(), starts_by_itself_};
  }

 private:
  net::Task<Outcome<std::string>> read(std::string kind, std::string version) {
    auto response = co_await client_->fetch("GET", image_, formatted("{}/{}", kind, version), credential_);
    if (!response) co_return std::unexpected(response.error());
    if (version.starts_with("sha256:") && digest_of(response->body) != version)
      co_return failed(invalid, formatted("{} sent something else than {}", image_.host, version));
    co_return std::move(response->body);
  }

  net::Task<Outcome<void>> visit(std::string body, int depth) {
    const auto manifest = parse_manifest(body);
    if (!manifest) co_return failed(invalid, manifest.error());
    if (manifest->artifact && depth == 1) co_return failed(invalid, "it is an artifact, not a container image");
    if (!manifest->config_digest.empty()) co_return co_await visit_config(manifest->config_digest, depth);
    if (!manifest->entries.empty() && depth > max_index_depth)
      co_return failed(invalid, formatted("its indexes are nested more than {} deep", max_index_depth));
    entries_ += manifest->entries.size();
    if (entries_ > max_index_entries)
      co_return failed(invalid, formatted("its index has more than {} entries", max_index_entries));

    for (const Manifest::Entry& entry : manifest->entries) {
      if (entry.platform) {
        listed_.push_back(entry);
        continue;
      }
      const auto inner = co_await read("manifests", entry.digest);
      if (!inner && inner.error().kind != missing) co_return std::unexpected(inner.error());
      if (!inner) {
        absent_.insert(entry.digest);
      } else if (auto visited = co_await visit(*inner, depth + 1); !visited) {
        co_return visited;
      }
    }
    co_return Outcome<void>();
  }

  net::Task<Outcome<void>> visit_config(std::string digest, int depth) {
    const auto body = co_await read("blobs", digest);
    if (!body) co_return std::unexpected(body.error());
    const auto platform = parse_config(*body);
    if (!platform) co_return failed(invalid, platform.error());
    if (!*platform && depth == 1) co_return failed(invalid, "the image's config calls its architecture unknown");
    if (*platform) found_.insert(**platform);
    if (*platform) starts_by_itself_ = starts_by_itself(*body);
    co_return Outcome<void>();
  }

  /// A mirror may hold an index without all of its images. Only a 404 takes a platform away.
  net::Task<> confirm_listed() {
    std::vector<net::Task<>> questions;
    questions.reserve(listed_.size());
    for (const Manifest::Entry& entry : listed_) questions.push_back(confirm(entry.digest));
    co_await net::all(std::move(questions));
  }

  net::Task<> confirm(std::string digest) {
    const auto response = co_await client_->fetch("HEAD", image_, "manifests/" + digest, credential_);
    confirmed_ &= response.has_value();
    if (!response && response.error().kind == missing) absent_.insert(digest);
  }

  Client* client_;
  Reference image_;
  Credential credential_;
  std::size_t entries_ = 0;
  std::vector<Manifest::Entry> listed_;
  std::set<model::Platform> found_;
  std::set<std::string> absent_;
  bool confirmed_ = true;
  std::optional<bool> starts_by_itself_;
};

}  // namespace

net::Task<Outcome<Inspection>> inspect(Client* client, Reference image, Credential credential, Inspection previous,
                                       bool reads_start) {
  if (previous.is_whole) {
    const auto head = co_await client->fetch("HEAD", image, "manifests/" + image.version, credential);
    if (head && net::value_of(head->headers, "docker-content-digest") == previous.digest) co_return previous;
  }
  Walk walk(client, std::move(image), std::move(credential));
  co_return co_await walk.run(reads_start);
}

}  // namespace berth::registry
