# The build and test toolchain. ./dev installs it outside the checkout.
name: berth
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx_linux-64=15.3
  - cmake
  - ninja
  - ccache
  - libabseil
  - libboost-devel=1.91
  - libcurl=8
  - openssl=3
  - yaml-cpp=0.8
  - cli11
  - spdlog
  - prometheus-cpp
  - toml11=4
  - libsqlite=3
  - libpq=18
  - libopentelemetry-cpp=1.27
  - gtest
  - gmock
  - benchmark
  - tzdata
  - kubernetes-server=1.34
  - kubernetes-client=1.34
  - etcd
  - crane
