#!/usr/bin/env bash
# Sends two pools more jobs than three nodes hold, on a throw-away cluster. Run it as ./dev demo.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
case $* in
  "") keep=false ;;
  --keep) keep=true ;;
  *) echo "Usage: ./dev demo [--keep]" >&2; exit 2 ;;
esac

dir=$(mktemp -d "${TMPDIR:-/tmp}/berth-demo.XXXXXX")
export KUBECONFIG=$dir/kubeconfig
operator=

sandbox() { berth-sandbox "$1" --dir "$dir" "${@:2}"; }
setting() { grep -o "\"$1\": *\"[^\"]*\"" "$dir/env.json" | cut -d'"' -f4; }

clean_up() {
  local status=$?
  trap '' INT TERM HUP
  if [ -n "$operator" ]; then
    kill "$operator" 2>/dev/null || true
    wait "$operator" 2>/dev/null || true
  fi
  sandbox down >/dev/null
  if [ $status -eq 1 ]; then echo "The logs are in $dir" >&2; else rm -rf "$dir"; fi
}
trap clean_up EXIT
trap 'exit 130' INT TERM HUP

pool() {
  kubectl apply -f - <<YAML
apiVersion: berth.dev/v1alpha1
kind: RunnerPool
metadata: {name: $1}
spec:
  github: {url: "$(setting githubUrl)", secretName: github}
  reserve: {spare: $3}
  template:
    spec:
      containers:
        - name: runner
          resources: {requests: {cpu: "$2", memory: $(($2 * 2))Gi}}
YAML
}

echo "Starting a Kubernetes control plane, three simulated nodes of 8 CPUs and a stand-in for GitHub"
if $keep; then sandbox up >/dev/null; else sandbox up --owner $$ >/dev/null; fi
for node in node-1 node-2 node-3; do sandbox node --name $node --cpu 8 --memory 32Gi >/dev/null; done

echo "Starting Berth"
berth install >/dev/null
kubectl create secret generic github --from-literal=github_token="$(setting githubToken)" >/dev/null
berth run --metrics-addr 0 --health-probe-addr 0 --job-webhook-addr 0 </dev/null >"$dir/berth.log" 2>&1 &
operator=$!
pool large 4 2
pool small 1 4
kubectl wait runnerpool --all --for condition=Ready --timeout 60s >/dev/null
kubectl wait runnerpool --all --for condition=Reserved --timeout 60s >/dev/null

echo "Queueing 60 jobs of 1 CPU and 15 of 4: five times the room"
sandbox jobs --label large --count 15 --duration 3s >/dev/null
sandbox jobs --label small --count 60 --duration 3s >/dev/null
sandbox report --watch --timeout 5m

if $keep; then
  trap - EXIT
  cat <<TEXT

The cluster and Berth are still running. To look around:

  ./dev exec bash
  export KUBECONFIG=$KUBECONFIG
  kubectl get runnerpools,pods -o wide
  berth-sandbox jobs --dir $dir --label small --count 20 --duration 10s
  tail -f $dir/berth.log

To end them:

  kill $operator; ./dev exec berth-sandbox down --dir $dir
TEXT
fi
