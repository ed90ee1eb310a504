#include "tracing/job_traces.hpp"

#include <atomic>
#include <cstdlib>

#include <opentelemetry/exporters/otlp/otlp_http_exporter_factory.h>
#include <opentelemetry/exporters/otlp/otlp_http_exporter_options.h>
#include <opentelemetry/sdk/common/global_log_handler.h>
#include <opentelemetry/sdk/trace/batch_span_processor_factory.h>
#include <opentelemetry/sdk/trace/batch_span_processor_options.h>
#include <opentelemetry/sdk/trace/tracer_provider.h>

#include "base/text.hpp"
#include "base/version.hpp"
#include "history/reports/story.hpp"
#include "net/log.hpp"

namespace berth::tracing {
namespace {

namespace otel = opentelemetry;
using history::Outcome;
using history::Record;
using Span = otel::nostd::shared_ptr<otel::trace::Span>;

constexpr std::chrono::seconds export_patience{5};

/// The library's own messages may quote a reply or a header, so they are only counted.
class FailureCounter final : public otel::sdk::common::internal_log::LogHandler {
 public:
  void Handle(otel::sdk::common::internal_log::LogLevel /*level*/, const char* /*file*/, int /*line*/,
              const char* /*message*/, const otel::sdk::common::AttributeMap& /*attributes*/) noexcept override {
    ++failures;
  }

  static inline std::atomic<int> failures = 0;
};

bool is_set(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0';
}

/// As the CI/CD conventions name it: an error is the system's fault, and a failure the job's.
std::string_view result_of(const Record& record) {
  if (record.fate() != nullptr) return "error";
  if (record.outcome == Outcome::succeeded) return "success";
  if (record.outcome == Outcome::failed) return "failure";
  return record.outcome == Outcome::canceled ? "cancellation" : "unknown";
}

/// It must be unique within the run. GitHub calls a job cancelled when it takes it back, and may assign it again.
std::string task_id_of(const Record& record) {
  const bool may_return = record.outcome == Outcome::canceled && !record.started_at && record.assigned_at;
  return may_return ? formatted("{}@{}", record.job, format_time(*record.assigned_at)) : record.job;
}

void set(const Span& span, const char* key, std::string_view value) {
  if (!value.empty()) span->SetAttribute(key, otel::nostd::string_view(value.data(), value.size()));
}

void describe(const Span& span, const Record& record) {
  const history::PoolName pool(record.pool);
  const std::vector<std::string> repository = split(record.repository, '/');
  set(span, "cicd.pipeline.name", record.workflow());
  set(span, "cicd.pipeline.run.id", record.run != 0 ? std::to_string(record.run) : "");
  set(span, "cicd.pipeline.run.url.full", record.run_url());
  set(span, "cicd.pipeline.task.name", record.name);
  set(span, "cicd.pipeline.task.run.id", task_id_of(record));
  // The conventions require one, and GitHub's messages do not give the job's own.
  set(span, "cicd.pipeline.task.run.url.full", record.run_url());
  set(span, "cicd.pipeline.task.run.result", result_of(record));
  set(span, "cicd.worker.name", record.runner);
  set(span, "vcs.provider.name", "github");
  set(span, "vcs.owner.name", repository.front());
  set(span, "vcs.repository.name", repository.back());
  set(span, "vcs.repository.url.full", record.repository.empty() ? "" : record.server + "/" + record.repository);
  set(span, "k8s.cluster.name", pool.cluster);
  set(span, "k8s.namespace.name", pool.space);
  set(span, "berth.pool", pool.name);
  if (const history::PodRecord* runner = record.pod("runner")) {
    set(span, "k8s.pod.name", runner->name);
    set(span, "k8s.node.name", runner->node);
  }
  if (!record.waits.empty()) set(span, "berth.waited_for", record.waits.front().reason);
  if (record.fate() == nullptr && record.outcome != Outcome::failed) return;
  set(span, "error.type", record.fate() != nullptr ? history::name_of(record.fate()->cause) : "_OTHER");
  span->SetStatus(otel::trace::StatusCode::kError, tell(record, record.ended_at.value_or(Time())).verdict);
}

/// The library takes a span's length from a steady clock, so one that follows the wall's stands in.
otel::common::SteadyTimestamp steady(Time time) {
  return otel::common::SteadyTimestamp(time.time_since_epoch());
}

}  // namespace

struct JobTraces::Provider {
  std::unique_ptr<otel::sdk::trace::TracerProvider> sdk;
  otel::nostd::shared_ptr<otel::trace::Tracer> tracer;
  std::chrono::steady_clock::time_point warned_at;

  [[nodiscard]] Span start(std::string_view name, Time from, const Span& parent) const {
    otel::trace::StartSpanOptions options;
    options.start_system_time = otel::common::SystemTimestamp(from.time_since_epoch());
    options.start_steady_time = steady(from);
    if (parent) options.parent = parent->GetContext();
    return tracer->StartSpan(otel::nostd::string_view(name.data(), name.size()), options);
  }
};

JobTraces::JobTraces(const std::string& endpoint) : provider_(std::make_unique<Provider>()) {
  using otel::sdk::common::internal_log::GlobalLogHandler;
  GlobalLogHandler::SetLogHandler(
      std::shared_ptr<otel::sdk::common::internal_log::LogHandler>(std::make_shared<FailureCounter>()));
  otel::exporter::otlp::OtlpHttpExporterOptions http;
  constexpr std::string_view path = "/v1/traces";
  if (!endpoint.empty()) http.url = endpoint.ends_with(path) ? endpoint : formatted("{}{}", trim(endpoint, "/"), path);
  http.timeout = std::min<std::chrono::system_clock::duration>(http.timeout, export_patience);
  // Retries would hold up a shutdown.
  http.retry_policy_max_attempts = 0;
  otel::sdk::trace::BatchSpanProcessorOptions batching;
  batching.max_queue_size = most_waiting_spans;
  // A shutdown waits for each batch.
  batching.max_export_batch_size = most_waiting_spans / 2;
  otel::sdk::resource::ResourceAttributes service;
  service.SetAttribute("service.version", std::string(version()));
  if (!is_set("OTEL_SERVICE_NAME")) service.SetAttribute("service.name", "berth");
  provider_->sdk = std::make_unique<otel::sdk::trace::TracerProvider>(
      otel::sdk::trace::BatchSpanProcessorFactory::Create(otel::exporter::otlp::OtlpHttpExporterFactory::Create(http),
                                                          batching),
      otel::sdk::resource::Resource::Create(service));
  provider_->tracer = provider_->sdk->GetTracer("berth");
}

JobTraces::~JobTraces() {
  provider_->sdk->Shutdown(export_patience);
}

bool JobTraces::is_asked_for_by_environment() {
  return is_set("OTEL_EXPORTER_OTLP_ENDPOINT") || is_set("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT");
}

void JobTraces::send(const Record& record) {
  const std::vector<history::Phase> phases = phases_of(record);
  if (phases.empty()) return;
  const Span job = provider_->start(record.name.empty() ? "job" : record.name, phases.front().from, {});
  describe(job, record);
  const Time end = phases.back().to.value_or(std::max(phases.back().from, record.seen_at.value_or(Time())));
  for (const history::Phase& phase : phases)
    provider_->start(phase.name, phase.from, job)->End({steady(phase.to.value_or(end))});
  job->End({steady(end)});

  const auto now = std::chrono::steady_clock::now();
  if (FailureCounter::failures == 0 || now < provider_->warned_at + 1min) return;
  provider_->warned_at = now;
  log::warning("traces have been lost; check the OTLP endpoint", {{"failures", FailureCounter::failures.exchange(0)}});
}

}  // namespace berth::tracing
