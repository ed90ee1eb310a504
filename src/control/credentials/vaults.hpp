#pragma once

#include "control/options.hpp"
#include "net/loop.hpp"
#include "vault/vault.hpp"

namespace berth::control {

/// The vault entries that pools name. Each is read again and again, so that a rotation reaches its pools.
class Vaults {
 public:
  class Reading {
   public:
    /// However often pools ask for a fresh reading.
    static constexpr Duration least_spacing = 10s;

    /// `inherited` stands in until it has read the entry itself.
    Reading(net::HttpClient* http, vault::Query query, std::optional<vault::Entry> inherited,
            std::function<void()> on_change);

    [[nodiscard]] const vault::Query& query() const { return query_; }
    /// Whether there is an answer yet, good or bad.
    [[nodiscard]] bool settled() const { return read_at_ != Time(); }
    /// The last one that was read. It outlasts an outage, but not a refusal.
    [[nodiscard]] const std::optional<vault::Entry>& entry() const { return entry_; }
    /// Of the latest try.
    [[nodiscard]] const std::optional<vault::Failure>& failure() const { return failure_; }
    /// GitHub has turned the entry down, so it may have been replaced.
    void doubt();

   private:
    net::Task<> keep_reading();

    net::HttpClient* http_;
    vault::Query query_;
    std::function<void()> on_change_;
    std::optional<vault::Entry> entry_;
    std::optional<vault::Failure> failure_;
    Time read_at_;
    Time due_;
    net::Signal hurried_;
    net::Timer telling_;
    net::Scope reading_;
  };
  using Handle = std::shared_ptr<Reading>;

  Vaults(VaultOptions options, std::function<void()> on_change)
      : options_(std::move(options)), on_change_(std::move(on_change)) {}

  /// The file with the token by which Berth signs in there as itself, or why it does not.
  [[nodiscard]] Result<std::string> identity_for(const model::VaultSpec& spec) const;
  /// It is read for as long as any handle lasts. If only the login's content differs from that of `previous`, which may
  /// be null, it starts with that entry, so a rotation of the login during an outage stops no pool.
  Handle follow(const vault::Query& query, const Reading* previous);

 private:
  VaultOptions options_;
  std::function<void()> on_change_;
  net::HttpClient http_;
  std::vector<std::weak_ptr<Reading>> followed_;
};

}  // namespace berth::control
