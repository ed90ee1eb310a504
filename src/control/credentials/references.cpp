#include "control/credentials/references.hpp"

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace berth::control {
namespace {

bool is_secret(kube::Resource resource) {
  return resource.plural == kube::secrets.plural;
}

StringMap decode_data(JsonView object, bool encoded) {
  StringMap data = object["data"].string_map();
  for (auto& [key, value] : data) {
    if (encoded) value = from_base64(value).value_or("");
  }
  return data;
}

/// Keeps a name from adding to the selector.
std::string escaped_for_selector(std::string_view name) {
  std::string escaped;
  for (const char c : name) {
    if (c == '\\' || c == ',' || c == '=') escaped += '\\';
    escaped += c;
  }
  return escaped;
}

}  // namespace

References::Reference::Reference(kube::Client* client, kube::Resource resource, const model::Key& key,
                                 std::function<void()> on_change)
    : description_(formatted("{} {}", is_secret(resource) ? "Secret" : "ConfigMap", printable(key.name))),
      watch_(client, {.resource = resource,
                      .space = key.space,
                      .field_selector = "metadata.name=" + escaped_for_selector(key.name),
                      .stale_after = 3min,
                      .on_object =
                          [this, on_change, encoded = is_secret(resource)](JsonView object, bool) {
                            annotations_ = object["metadata"]["annotations"].string_map();
                            data_ = decode_data(object, encoded);
                            on_change();
                          },
                      .on_removal =
                          [this, on_change](const model::Key&) {
                            annotations_.clear();
                            data_.reset();
                            on_change();
                          },
                      .on_health = std::move(on_change)}) {}

Result<StringMap> References::Reference::data() const {
  if (data_) return *data_;
  if (watch_.consistent()) return fail(description_ + " does not exist");
  return fail(formatted("cannot read {}: {}", description_, watch_.problem()));
}

Result<std::string> References::Reference::value(std::string_view key) const {
  const auto all = data();
  if (!all) return fail(all.error());
  const std::string_view found = trim(all->size() == 1 ? all->begin()->second : net::value_of(*all, key));
  if (found.empty()) return fail(formatted("{} has no value under the key {}", description_, key));
  return std::string(found);
}

References::Handle References::follow(kube::Resource resource, const model::Key& key) {
  std::erase_if(followed_, [](const auto& entry) { return entry.second.expired(); });
  auto& known = followed_[resource.object(key)];
  Handle handle = known.lock();
  if (!handle) {
    handle = std::make_shared<Reference>(client_, resource, key, on_change_);
    known = handle;
  }
  return handle;
}

}  // namespace berth::control
