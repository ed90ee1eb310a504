#pragma once

#include "control/options.hpp"
#include "model/pool_spec.hpp"
#include "net/task.hpp"

// A tag that the kubelet would look up for each runner is looked up once, and pods name its digest. So a slot has
// pulled the very image that its job will run, and a tag that moves is a new template, which slots follow one by one.
namespace berth::control {

/// The digest of each such tag of the pool, by the image as its spec names it. Where a registry does not answer, the
/// digest is that of `last`. Empty without a resolver.
net::Task<StringMap> look_up_moving_tags(admission::Resolver* resolver, const model::PoolSpec* spec, model::Key pool,
                                         StringMap last);

/// Waits until tags have other digests than in `known`, and gives those. Empty at once for a pool that has no such tag.
net::Task<StringMap> await_moved_tags(admission::Resolver* resolver, std::shared_ptr<const model::PoolSpec> spec,
                                      model::Key pool, StringMap known);

/// For status.images, and back.
Json to_image_records(const StringMap& digests);
StringMap read_image_records(JsonView records);

}  // namespace berth::control
