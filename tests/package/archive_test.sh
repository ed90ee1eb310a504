#!/usr/bin/env bash
# archive_test.sh DIST VERSION TOOLCHAIN [BERTH HISTORY]: uses the archive as somebody would who has nothing else.
# BERTH takes the place of its own program, with its records at HISTORY.
set -euo pipefail

if [ -z "${scratch:-}" ]; then
  scratch=$(mktemp -d)
  exec env -i scratch="$scratch" HOME="$scratch" PATH=/usr/bin:/bin bash "$0" "$@"
fi
dist=$1 version=$2 toolchain=$3 history=${5:-$scratch/jobs.db}
trap 'jobs -p | xargs -r kill; wait; berth-sandbox down --dir "$scratch/box"; rm -rf "$scratch"' EXIT
fail() { echo "FAILED: $*" >&2; exit 1; }

(cd "$dist" && sha256sum --check --quiet SHA256SUMS)
cd "$scratch"
tar -xzf "$dist/berth-$version-linux-amd64.tar.gz"
home="$scratch/moved away"
mv "berth-$version-linux-amd64" "$home"
mkdir bin
ln -s "$home/bin/berth-sandbox" "$home/libexec/berth/kubectl" bin
ln -s "${4:-$home/bin/berth}" bin/berth
PATH=$scratch/bin:$PATH

[ "$(berth --version)" = "berth $version" ] || fail "berth --version"
[ -s "$home/share/bash-completion/completions/berth" ] || fail "no completion script"
! grep -rlF "$toolchain" "$home" || fail "these files name the build environment"
! ldd "$home/bin/berth" "$home/libexec/berth/berth-sandbox" | grep '=>' |
  grep -vF "=> $home/" | grep -vE '^\s*lib(c|m|dl|rt|pthread|resolv)\.so' || fail "these libraries are the machine's"

[ -n "${4:-}" ] || tar -xOf "$home/share/berth/berth-$version.tgz" berth/values.yaml | grep -x '  architecture: amd64' >/dev/null ||
  fail "the chart would run an image for amd64 on any node"

berth-sandbox up --dir box --owner $$ --github-tls
berth-sandbox node --dir box --name a --cpu 4 --memory 16Gi
export KUBECONFIG=$scratch/box/kubeconfig
setting() { grep -oP "\"$1\":\"\K[^\"]+" box/env.json; }
berth install
kubectl create secret generic github --from-literal "github_token=$(setting githubToken)"
kubectl apply -f - <<YAML
apiVersion: berth.dev/v1alpha1
kind: RunnerPool
metadata: {name: linux}
spec:
  github: {url: "$(setting githubUrl)", secretName: github}
  reserve:
    schedules: [{start: "09:00", end: "17:00", timeZone: Pacific/Auckland, spare: 2}]
YAML
SSL_CERT_FILE=$scratch/box/github-ca.crt berth run --components=pools --metrics-addr=0 --health-probe-addr=0 \
  --job-webhook-addr=0 --dashboard-addr=0 --history-addr=0 --history="$history" &
berth-sandbox jobs --dir box --label linux --count 6 --duration 200ms
berth-sandbox report --dir box --watch --timeout 2m
berth-sandbox report --dir box | grep -F '"succeeded":6' >/dev/null || fail "not every job succeeded"
for _ in $(seq 600); do
  [ "$(berth jobs --history "$history" --outcome succeeded | grep -c linux-runner)" -ne 6 ] || exit 0
  sleep 0.1
done
fail "not every job is on record"
