# Linters live apart from the compiler: solved together, they fall back to a very old clang.
name: berth-lint
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang=22
  - clang-tools=22
  - shellcheck
