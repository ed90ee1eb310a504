#!/usr/bin/env bash
# Runs a command in a network of its own, which has only loopback. Some of Berth's neighbours listen on every address.
set -euo pipefail

export PATH=$PATH:/usr/sbin:/sbin
type -P ip >/dev/null || { echo "own-network: install iproute2" >&2; exit 1; }
unset http_proxy https_proxy HTTP_PROXY HTTPS_PROXY
exec unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' sh "$@"
