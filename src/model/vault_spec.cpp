#include "model/vault_spec.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace berth::model {
namespace {

void read_address(const FieldReader& field, std::string& url) {
  field.read(url);
  url = std::string(trim(url, "/"));
}

void read_path(const FieldReader& field, std::string& path) {
  field.read(path);
  if (std::ranges::contains(split(path, '/'), "..")) field.refuse("must not hold ..");
}

HashiCorpEntry read_hashicorp(const FieldReader& field) {
  HashiCorpEntry entry;
  read_path(field["mount"], entry.mount);
  read_path(field["path"].required(), entry.path);
  read_path(field["authMount"], entry.auth_mount);
  field["namespace"].read(entry.space);
  field["role"].read(entry.role);
  return entry;
}

AzureEntry read_azure(const FieldReader& field) {
  AzureEntry entry;
  field["secret"].required().read(entry.secret);
  field["tenantId"].required().read(entry.tenant_id);
  field["clientId"].required().read(entry.client_id);
  read_address(field["authorityUrl"], entry.authority_url);
  return entry;
}

}  // namespace

std::vector<std::string> VaultSpec::recipients() const {
  std::vector<std::string> urls{url};
  const auto* azure = std::get_if<AzureEntry>(&entry);
  if (azure != nullptr && azure->authority_url != AzureEntry::public_authority) urls.push_back(azure->authority_url);
  return urls;
}

std::string VaultSpec::description() const {
  const auto* kv = std::get_if<HashiCorpEntry>(&entry);
  return kv != nullptr ? formatted("{}/{} at {}", kv->mount, kv->path, url)
                       : formatted("{} at {}", std::get<AzureEntry>(entry).secret, url);
}

VaultSpec read_vault(const FieldReader& field) {
  VaultSpec vault;
  read_address(field["url"].required(), vault.url);
  field["secretName"].read(vault.secret_name);
  field["refreshInterval"].read(vault.refresh_interval, 1s, false);
  if (!field["hashicorp"] == !field["azure"]) {
    field.refuse("must set either hashicorp or azure");
  } else if (field["azure"]) {
    vault.entry = read_azure(field["azure"]);
  } else {
    vault.entry = read_hashicorp(field["hashicorp"]);
    if (!field["secretName"] && !field["hashicorp"]["role"])
      field["secretName"].refuse("is required without hashicorp.role");
  }
  return vault;
}

}  // namespace berth::model
