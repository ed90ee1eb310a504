#pragma once

#include "vault/vault.hpp"

namespace berth::vault {

/// The calls that one reading takes.
class Visit {
 public:
  Visit(net::HttpClient* http, Query query);

  [[nodiscard]] const model::VaultSpec& spec() const { return query_.spec; }
  /// A value of the login's Secret; empty if it has none.
  [[nodiscard]] std::string login(std::string_view key) const;
  [[nodiscard]] Outcome<std::string> identity();

  /// Keeps the text out of every later message.
  std::string secret(std::string text);
  net::Task<Outcome<Json>> call(std::string doing, net::Request request);
  /// As call(). A 403 or 404 is a refusal if its body is one, and not a proxy's, a firewall's or about the login.
  net::Task<Outcome<Json>> read(net::Request request, bool (*is_refusal)(JsonView body));

 private:
  net::HttpClient* http_;
  Query query_;
  std::vector<std::string> secrets_;
  /// Of the last reply, if that was 403 or 404.
  Json denial_;
};

std::unexpected<Failure> failed(std::string message);
/// A mapping's strings, and its numbers as strings: an App's IDs are often stored as numbers.
StringMap scalars_of(JsonView mapping);

net::Task<Outcome<Entry>> read_from_hashicorp(Visit* visit, model::HashiCorpEntry entry);
net::Task<Outcome<Entry>> read_from_azure(Visit* visit, model::AzureEntry entry);

}  // namespace berth::vault
