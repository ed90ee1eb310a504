#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace berth::registry {

struct Metric {
  std::string_view name;
  std::string_view help;
};

/// The series about architectures. Those that noe has keep its names, so that its dashboards and alerts go on working.
class Metrics {
 public:
  using Labels = std::map<std::string, std::string>;

  /// Pod authors choose some label values. Beyond this many series of one name, each value reads "other".
  static constexpr std::size_t max_series = 1000;

  Metrics();
  Metrics(const Metrics&) = delete;
  Metrics& operator=(const Metrics&) = delete;
  ~Metrics();

  /// A metric's name must outlive this object.
  void count(const Metric& metric, Labels labels = {});
  void set(const Metric& metric, Labels labels, double value);
  void observe(const Metric& metric, Labels labels, std::chrono::duration<double> took);

  [[nodiscard]] std::string render() const;

 private:
  class Store;
  std::unique_ptr<Store> store_;
};

}  // namespace berth::registry
