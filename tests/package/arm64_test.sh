#!/usr/bin/env bash
# arm64_test.sh BUILD VERSION archive|image: the arm64 program runs jobs under emulation, and records them in PostgreSQL.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=$1 version=$2 form=$3
# shellcheck source=scripts/toolchain.sh
source "$root/scripts/toolchain.sh"
# shellcheck source=scripts/arm64.sh
source "$root/scripts/arm64.sh"
use_toolchain
use_tools
use_arm64
scratch=$(mktemp -d)
trap 'jobs -p | xargs -r kill; wait; rm -rf "$scratch"' EXIT
cd "$scratch"
fail() { echo "FAILED: $*" >&2; exit 1; }

if [ "$form" = archive ]; then
  tar -xzf "$build/dist/berth-$version-linux-arm64.tar.gz" --strip-components=1
  program=$scratch/bin/berth system=$("$arm64_compiler" -print-sysroot)
else
  crane registry serve --address 127.0.0.1:0 2>registry.log &
  until port=$(sed -n 's/.*serving on port //p' registry.log) && [ -n "$port" ]; do kill -0 $! && sleep 0.05; done
  image=127.0.0.1:$port/berth:1
  mkdir image files && tar -xf "$build/dist/berth-$version-image.tar" -C image
  crane push image "$image"
  for architecture in amd64 arm64; do
    crane config --platform "linux/$architecture" "$image" | grep -qF "\"architecture\":\"$architecture\"" ||
      fail "the image has no $architecture"
  done
  selectors() { helm template "$build/dist/berth-$version.tgz" "$@" | grep -F 'kubernetes.io/arch:'; }
  ! selectors || fail "the chart keeps to one architecture"
  selectors --set image.architecture=arm64 || fail "image.architecture selects no nodes"
  crane export --platform linux/arm64 "$image" - | tar -x -C files
  program=$scratch/files/usr/bin/berth system=$scratch/files
fi
"$cross/bin/aarch64-conda-linux-gnu-readelf" -h "$program" | grep -q AArch64 || fail "berth is not for arm64"
! grep -rlF "$cache" "$scratch" || fail "these files name the build environment"
printf '#!/bin/sh\nexec %q -L %q %q "$@"\n' "$cross/bin/qemu-execve-aarch64" "$system" "$program" >emulated
chmod +x emulated

# The same decisions come from the same trace.
replay() { (cd "$root/examples/simulate" && "$1" simulate -f cluster.yaml --trace generated-trace.csv -ojson --no-arc); }
replay "$scratch/emulated" >arm64.json
replay "$build/bin/berth" | cmp - arm64.json || fail "the two architectures simulate differently"

# PostgreSQL will not run as root.
unprivileged=()
[ "$(id -u)" -ne 0 ] || unprivileged=(unshare --map-user=65534 --map-group=65534)
"${unprivileged[@]}" initdb -D data -U berth -A trust -E UTF8 --no-locale --no-sync >/dev/null
"${unprivileged[@]}" postgres -D data -c listen_addresses= -c fsync=off -k "$scratch" 2>postgres.log &
until pg_isready -q -h "$scratch"; do kill -0 $! && sleep 0.05; done

"$root/tests/package/archive_test.sh" "$build/dist" "$version" "$toolchain" "$scratch/emulated" \
  "postgresql://berth@/postgres?host=$scratch"
