#include "kube/resource.hpp"

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace berth::kube {

std::string Resource::collection(std::string_view space) const {
  return space.empty() ? formatted("{}/{}", group_path, plural)
                       : formatted("{}/namespaces/{}/{}", group_path, percent_encode(space), plural);
}

std::string Resource::object(const model::Key& key) const {
  return collection(key.space) + "/" + percent_encode(key.name);
}

}  // namespace berth::kube
