#!/usr/bin/env bash
# Runs promtool: the one on PATH, or else Debian's. conda-forge's Prometheus comes without it.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build
# shellcheck source=scripts/toolchain.sh
source "$root/scripts/toolchain.sh"

if ! type -P promtool >/dev/null; then
  type -P apt-get >/dev/null || { echo "promtool: install it; it comes with Prometheus" >&2; exit 1; }
  folder=$(folder_for promtool prometheus)
  once "$folder" unpack_debian prometheus
  PATH=$PATH:$folder/usr/bin
fi
exec promtool "$@"
