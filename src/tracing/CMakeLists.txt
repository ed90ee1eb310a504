berth_library(berth_tracing berth_history)
target_link_libraries(berth_tracing PRIVATE opentelemetry-cpp::otlp_http_exporter opentelemetry-cpp::trace)
