name: CI
on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        # The steps of .ci/run, side by side.
        include:
          - {name: test, run: ./dev test}
          - {name: lint, run: ./dev lint}
          - name: real-node
            run: ./dev build programs real_node_tests && sudo -E env "PATH=$PATH" ./dev test --real-node
          # Too slow for .ci/run.
          - {name: sanitize, run: ./dev test --sanitize}
    name: ${{ matrix.name }}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/cache@v4
        if: matrix.name != 'lint'
        with:
          path: ~/.cache/berth/ccache
          key: ccache-${{ matrix.name }}-${{ github.sha }}
          restore-keys: ccache-
      - run: ${{ matrix.run }}
