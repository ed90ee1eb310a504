# Tools for the chart, the packages and the real node. They live apart so that a change here rebuilds nothing.
name: berth-tools
channels:
  - conda-forge
  - nodefaults
dependencies:
  - kubernetes-helm
  - kubernetes-node=1.34
  - patchelf
