#pragma once

#include <gmock/gmock.h>

#include "dashboard/dashboard.hpp"

namespace berth::dashboard {

Json yaml(std::string_view text);

/// A status that is Ready, with these fields and these conditions, each "Type True|False Reason message".
Json status_of(std::string_view fields, const std::vector<std::string>& conditions = {});

/// A fleet that is filled by hand, and a dashboard on it, in virtual time. Pools are in the namespace ci.
class Stage {
 public:
  Stage() { board.attach(&fleet); }

  /// A name that ends in "/workers" makes a WorkerPool.
  void add_pool(const std::string& name, std::string_view spec = "{}");
  /// It has 16 CPUs and 64Gi, unless it says otherwise.
  void add_node(model::Node node);
  /// Without a node it is unschedulable. It requests what its pool's template does.
  model::Pod add_pod(const std::string& pool, model::Role role, const std::string& node = "",
                     const std::string& job = "");
  void add_foreign_pod(const std::string& node, std::string_view requests);
  void report(const std::string& pool, std::string_view fields, const std::vector<std::string>& conditions = {});
  void decide(const std::string& pool, const plan::Action& action, const plan::Outcome& outcome = {});

  [[nodiscard]] Json state(StringMap query = {}) const;

  Time now = Time(std::chrono::sys_days(std::chrono::year(2026) / 1 / 5));
  plan::Fleet fleet{1};
  Dashboard board{{"Berth.example"}, [this] { return now; }};

 private:
  int pods_ = 0;
};

}  // namespace berth::dashboard
