# Tools for the chart, the packages and the tests. They live apart so that a change here rebuilds nothing.
name: berth-tools
channels:
  - conda-forge
  - nodefaults
dependencies:
  - kubernetes-helm
  - kubernetes-node=1.34
  - patchelf
  - postgresql=18
  - vault=2.0
  # It has the OpenTelemetry Collector's receiver.
  - otel-tui=0.7
