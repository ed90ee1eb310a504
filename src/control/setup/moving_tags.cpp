#include "control/setup/moving_tags.hpp"

#include <algorithm>

#include "admission/resolver.hpp"
#include "manifest/architecture.hpp"
#include "manifest/moving_tags.hpp"
#include "net/loop.hpp"

namespace berth::control {
namespace {

/// The look-up of the architectures has asked just before, and has done the waiting.
constexpr Duration tag_patience = 300ms;
/// Most of these looks are answered by the cache.
constexpr Duration longest_look_spacing = 1min;

}  // namespace

net::Task<StringMap> look_up_moving_tags(admission::Resolver* resolver, const model::PoolSpec* spec, model::Key pool,
                                         StringMap last) {
  StringMap digests;
  if (resolver == nullptr) co_return digests;
  arch::ArchSubject subject = manifest::architecture_subjects(*spec, pool.name).at("runner");
  subject.images = manifest::moving_tags(*spec, pool.name);
  if (subject.images.empty()) co_return digests;
  const auto images = co_await resolver->look_up(pool.space, std::move(subject), net::now() + tag_patience);
  for (const model::ImagePlatforms& image : images) {
    const std::string digest = image.platforms ? image.digest : last[image.image];
    if (!digest.empty()) digests[image.image] = digest;
  }
  co_return digests;
}

net::Task<StringMap> await_moved_tags(admission::Resolver* resolver, std::shared_ptr<const model::PoolSpec> spec,
                                      model::Key pool, StringMap known) {
  StringMap moved;
  if (resolver == nullptr || manifest::moving_tags(*spec, pool.name).empty()) co_return moved;
  while (moved.empty()) {
    co_await net::sleep(std::min(longest_look_spacing, resolver->cache_lifetime()));
    moved = co_await look_up_moving_tags(resolver, spec.get(), pool, known);
    std::erase_if(moved, [&](const auto& entry) { return net::value_of(known, entry.first) == entry.second; });
  }
  co_return moved;
}

Json to_image_records(const StringMap& digests) {
  JsonArray records;
  for (const auto& [image, digest] : digests) records.push_back({{"image", image}, {"digest", digest}});
  return records.empty() ? Json() : Json(std::move(records));
}

StringMap read_image_records(JsonView records) {
  StringMap digests;
  for (const JsonView record : records.array()) digests[record["image"].string()] = record["digest"].string();
  return digests;
}

}  // namespace berth::control
