#include "control/credentials/vaults.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/text.hpp"
#include "net/retry.hpp"

namespace berth::control {

Vaults::Reading::Reading(net::HttpClient* http, vault::Query query, std::optional<vault::Entry> inherited,
                         std::function<void()> on_change)
    : http_(http), query_(std::move(query)), on_change_(std::move(on_change)), entry_(std::move(inherited)) {
  reading_.spawn(net::keep_running([this] { return keep_reading(); }));
}

void Vaults::Reading::doubt() {
  if (due_ <= read_at_ + least_spacing) return;
  due_ = read_at_ + least_spacing;
  hurried_.notify();
}

net::Task<> Vaults::Reading::keep_reading() {
  for (net::Backoff backoff(1s, 1min);;) {
    const auto before = std::tuple(settled(), entry_, failure_);
    const auto outcome = co_await vault::read_entry(http_, query_);
    read_at_ = net::now();
    due_ = read_at_ + query_.spec.refresh_interval;
    if (outcome) {
      entry_ = *outcome;
      failure_.reset();
      backoff.reset();
    } else {
      failure_ = outcome.error();
      if (failure_->is_refusal) entry_.reset();
      due_ = std::min(due_, read_at_ + backoff.next());
    }
    if (before != std::tuple(settled(), entry_, failure_)) telling_.after(0s, on_change_);
    while (net::now() < due_) co_await hurried_.wait(due_ - net::now());
  }
}

Result<std::string> Vaults::identity_for(const model::VaultSpec& spec) const {
  const auto* kv = std::get_if<model::HashiCorpEntry>(&spec.entry);
  std::vector<std::string> urls = spec.recipients();
  // Vault passes the token on to whichever cluster the method's owner has named, and that may be a team.
  if (kv != nullptr && (!kv->space.empty() || (!kv->auth_mount.empty() && kv->auth_mount != "kubernetes"))) {
    urls.front() += formatted("{}{}/auth/{}", kv->space.empty() ? "" : "/", kv->space,
                              kv->auth_mount.empty() ? "kubernetes" : kv->auth_mount);
  }
  for (const std::string& url : urls) {
    const auto names_it = [&](const std::string& allowed) { return trim(allowed, "/") == url; };
    if (std::ranges::none_of(options_.urls, names_it))
      return fail(formatted("Berth signs in as itself only where --vaults says, and that does not list {}", url));
  }
  if (kv != nullptr && options_.token_file.empty())
    return fail("Berth has no token for Vault: --vault-token-file is not set");
  if (kv != nullptr) return options_.token_file;
  const char* federated = std::getenv("AZURE_FEDERATED_TOKEN_FILE");
  if (federated == nullptr) return fail("Berth has no workload identity: AZURE_FEDERATED_TOKEN_FILE is not set");
  return federated;
}

Vaults::Handle Vaults::follow(const vault::Query& query, const Reading* previous) {
  std::erase_if(followed_, [](const auto& reading) { return reading.expired(); });
  for (const auto& known : followed_) {
    if (Handle reading = known.lock(); reading->query() == query) return reading;
  }
  const bool is_same_entry = previous != nullptr && previous->query().spec == query.spec;
  Handle reading =
      std::make_shared<Reading>(&http_, query, is_same_entry ? previous->entry() : std::nullopt, on_change_);
  followed_.push_back(reading);
  return reading;
}

}  // namespace berth::control
