#include "registry/metrics.hpp"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

namespace berth::registry {
namespace {

const prometheus::Histogram::BucketBoundaries buckets{0.0001, 0.00025, 0.001, 0.005, 0.025, 0.1,
                                                      0.25,   0.5,     1,     2.5,   5,     10};

template <class T>
class Families {
 public:
  template <class... Arguments>
  T& series(prometheus::Registry& registry, const Metric& metric, Metrics::Labels labels,
            const Arguments&... arguments) {
    Known& known = known_[metric.name];
    if (known.family == nullptr) {
      known.family = &prometheus::detail::Builder<T>()
                          .Name(std::string(metric.name))
                          .Help(std::string(metric.help))
                          .Register(registry);
    }
    if (known.series.size() >= Metrics::max_series && !known.series.contains(labels)) {
      for (auto& [name, value] : labels) value = "other";
    }
    const auto [entry, added] = known.series.try_emplace(std::move(labels));
    if (added) entry->second = &known.family->Add(entry->first, arguments...);
    return *entry->second;
  }

 private:
  struct Known {
    prometheus::Family<T>* family = nullptr;
    std::map<Metrics::Labels, T*> series;
  };
  std::map<std::string_view, Known> known_;
};

}  // namespace

class Metrics::Store {
 public:
  prometheus::Registry registry;
  Families<prometheus::Counter> counters;
  Families<prometheus::Gauge> gauges;
  Families<prometheus::Histogram> histograms;
};

Metrics::Metrics() : store_(std::make_unique<Store>()) {}
Metrics::~Metrics() = default;

void Metrics::count(const Metric& metric, Labels labels) {
  store_->counters.series(store_->registry, metric, std::move(labels)).Increment();
}

void Metrics::set(const Metric& metric, Labels labels, double value) {
  store_->gauges.series(store_->registry, metric, std::move(labels)).Set(value);
}

void Metrics::observe(const Metric& metric, Labels labels, std::chrono::duration<double> took) {
  store_->histograms.series(store_->registry, metric, std::move(labels), buckets).Observe(took.count());
}

std::string Metrics::render() const {
  return prometheus::TextSerializer().Serialize(store_->registry.Collect());
}

}  // namespace berth::registry
