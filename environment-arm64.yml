# The libraries of the arm64 build. scripts/arm64.sh adds those that are only headers, and libpq.
name: berth-arm64
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libabseil
  - libcurl=8
  - openssl=3
  - yaml-cpp=0.8
  - spdlog
  - prometheus-cpp
  - libsqlite=3
  - libopentelemetry-cpp=1
