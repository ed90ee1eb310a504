#include "admission/callers.hpp"

#include "admission/registration.hpp"
#include "base/text.hpp"
#include "net/crypto.hpp"

namespace berth::admission {
namespace {

constexpr std::size_t shortest_key = 32;

std::string_view last_segment(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

}  // namespace

std::string new_caller_key() {
  return formatted("{:016x}{:016x}", net::random_number(), net::random_number());
}

std::string caller_key_of(JsonView client_config) {
  const auto url = net::parse_url(client_config["url"].view());
  const std::string path = url ? url->path : client_config["service"]["path"].string();
  return last_segment(path).size() >= shortest_key ? std::string(last_segment(path)) : "";
}

std::string_view without_caller_key(std::string_view path) {
  return last_segment(path).size() >= shortest_key ? path.substr(0, path.rfind('/')) : path;
}

Callers::Callers(kube::Client* client)
    : watch_(client, {.resource = webhook_configurations,
                      .field_selector = formatted("metadata.name={}", configuration_name),
                      .stale_after = 5min,
                      .on_object =
                          [this](JsonView configuration, bool) {
                            keys_.clear();
                            for (const JsonView webhook : configuration["webhooks"].array())
                              keys_.push_back(caller_key_of(webhook["clientConfig"]));
                            std::erase(keys_, "");
                          },
                      .on_removal = [this](const model::Key&) { keys_.clear(); }}) {}

bool Callers::admits(std::string_view path) const {
  return std::ranges::any_of(
      keys_, [&](const std::string& key) { return net::equal_in_constant_time(key, last_segment(path)); });
}

std::optional<std::string> Callers::problem() const {
  if (!keys_.empty()) return std::nullopt;
  return formatted(
      "the webhook cannot tell the API server from other callers: {}",
      watch_.problem().empty()
          ? formatted("the MutatingWebhookConfiguration {} has no path that ends in a key", configuration_name)
          : watch_.problem());
}

}  // namespace berth::admission
