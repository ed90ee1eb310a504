#pragma once

#include "control/setup/setup.hpp"

namespace berth::control {

/// Keeps a pool's service account, disruption budget, Role and RoleBinding, which all have one name, and the account
/// that its spec names. One that is deleted or edited is put back at once.
class Children {
 public:
  Children(const Services* services, model::Key pool, net::OnException on_exception);

  [[nodiscard]] bool has(kube::Resource resource, std::string_view name) const;

  /// Says what they are to be from now on.
  void keep(const model::PoolSpec& spec);
  /// Makes them so, and gives the account's UID.
  net::Task<std::expected<std::string, SetupError>> apply();
  /// One of them as the cluster has it now; null if it has gone.
  void observe(kube::Resource resource, const std::string& name, JsonView object);

  /// Rights or an account are kept that only the pods of an earlier template need.
  [[nodiscard]] bool has_leftovers() const;
  /// Those pods have gone.
  void drop_leftovers();

  void stop();
  /// Deletes the account, which takes the others with it.
  net::Task<Result<>> remove();

 private:
  [[nodiscard]] std::set<std::string> wanted_accounts() const;
  net::Task<kube::Answer> look_up_grants();
  net::Task<kube::Answer> put(kube::Resource resource, Json object);
  net::Task<kube::Answer> erase(kube::Resource resource, std::string name);
  net::Task<kube::Answer> apply_hook_rights(manifest::Owner owner, model::ContainerMode mode);
  void restore();
  net::Task<> keep_restoring();

  const Services* services_;
  model::Key pool_;
  std::string name_;
  /// An account of this pool whose name was too long, if there may be one.
  std::optional<std::string> former_name_;
  /// The hooks that Berth is to give rights to, and those that have them. Unset until the first is said, and the second
  /// has been looked up.
  std::optional<model::ContainerMode> wanted_hooks_;
  std::optional<model::ContainerMode> granted_hooks_;
  bool has_earlier_pods_ = true;
  model::ResourceMeta meta_;
  /// The accounts that have the hooks' rights. Pods of an earlier template may run as another than the present one.
  std::set<std::string> granted_accounts_;
  /// As last applied, by their path.
  std::map<std::string, Json> applied_;
  bool is_restore_due_ = false;
  net::Scope restoring_;
};

}  // namespace berth::control
