#!/usr/bin/env bash
# Sends two pools more jobs than three nodes hold, then lets a third add burst nodes. Run it as ./dev demo.
set -euo pipefail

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

# Prints a line at each change, until burst nodes have come and gone again.
follow_burst() {
  local started=$SECONDS line last='' came=false running reason coming ready
  printf '%5s  %-7s  %-11s  %-7s  %s\n' TIME RUNNING 'BURST NODES' BOOTING ROOM
  while [ $((SECONDS - started)) -lt 180 ]; do
    read -r running reason coming ready < <(kubectl get runnerpool/elastic nodegroup/burst -o \
      'jsonpath={range .items[*]}{.status.jobs.running} {.status.conditions[?(@.type=="Reserved")].reason} {.status.nodes.coming} {.status.nodes.ready} {end}{"\n"}')
    line=$(printf '%-7s  %-11s  %-7s  %s' "$running" "$ready" "$coming" "$reason")
    [ "$line" = "$last" ] || printf '%4ss  %s\n' $((SECONDS - started)) "$line"
    last=$line
    [ "${ready:-0}" -eq 0 ] || came=true
    if $came && [ "$running $(kubectl get nodes -l example.com/burst -o name)" = "0 " ]; then
      echo "The fixed nodes filled, the delay passed, and burst nodes came and have left again."
      return
    fi
    sleep 0.3
  done
  echo "The burst nodes did not come and go in time" >&2
  return 1
}

echo "Starting a Kubernetes control plane, three simulated nodes of 8 CPUs and a stand-in for GitHub"
if $keep; then sandbox up >/dev/null; else sandbox up --owner $$ >/dev/null; fi
for node in node-1 node-2 node-3; do sandbox node --name $node --cpu 8 --memory 32Gi >/dev/null; done

echo "Starting Berth"
berth install >/dev/null
kubectl create secret generic github --from-literal=github_token="$(setting githubToken)" >/dev/null
berth run --components pools --metrics-addr 0 --health-probe-addr 0 --job-webhook-addr 0 \
  --dashboard-addr 127.0.0.1:0 --history-addr 127.0.0.1:0 --history "$dir/history.db" \
  --log-format json </dev/null >"$dir/berth.log" 2>&1 &
operator=$!
pool large 4 2
pool small 1 4
kubectl wait runnerpool --all --for condition=Ready --timeout 60s >/dev/null
kubectl wait runnerpool --all --for condition=Reserved --timeout 60s >/dev/null
dashboard=http://127.0.0.1:$(grep '"purpose":"dashboard"' "$dir/berth.log" | grep -o '"port":[0-9]*' | cut -d: -f2)/
echo "The dashboard is at $dashboard"

echo "Queueing 60 jobs of 1 CPU and 15 of 4: five times the room"
sandbox jobs --label large --count 15 --duration 3s >/dev/null
sandbox jobs --label small --count 60 --duration 3s >/dev/null
sandbox report --watch --timeout 5m

echo
echo "Now a pool that is sized from its nodes, and may add burst nodes after a delay of 5s"
kubectl delete runnerpool large small >/dev/null
sandbox machines --name burst --cpu 8 --memory 32Gi --label example.com/burst=true --boot-time 2s >/dev/null
kubectl apply -f - <<YAML
apiVersion: berth.dev/v1alpha1
kind: NodeGroup
metadata: {name: burst}
spec:
  scaleTargetRef: {apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, namespace: default, name: burst}
  maxSize: 2
  node: {labels: {example.com/burst: "true"}, allocatable: {cpu: 8, memory: 32Gi}}
  scaleDown: {emptyFor: 2s}
---
apiVersion: berth.dev/v1alpha1
kind: RunnerPool
metadata: {name: elastic}
spec:
  github: {url: "$(setting githubUrl)", secretName: github}
  template: {spec: {containers: [{name: runner, resources: {requests: {cpu: 4, memory: 8Gi}}}]}}
  reserve: {spare: 2, maxProbe: 4, shrinkDelay: 1s}
  sizing: {measured: {}}
  placement:
    burst: {nodeLabelKey: example.com/burst, maxRunners: 4}
    scaleUpDelay: 5s
YAML
kubectl wait runnerpool elastic --for condition=Ready --timeout 60s >/dev/null
berth plan | sed '/Pod:/,$d'
sandbox jobs --label elastic --count 10 --duration 14s >/dev/null
follow_burst

echo
echo "The last of those jobs, as berth explain tells it"
berth explain "$(berth jobs --pool elastic -o yaml | sed -n 's/^ *runner: //p' | sed -n 1p)"
echo
echo "What it all cost at made-up prices, by berth usage"
berth usage --by pool --history "$dir/history.db" --prices "$(dirname "$0")/../examples/history/prices.yml" 2>/dev/null

if $keep; then
  trap - EXIT
  cat <<TEXT

The cluster and Berth are still running, with the dashboard at
$(berth dashboard --url "$dashboard")
To look around:

  ./dev exec bash
  export KUBECONFIG=$KUBECONFIG
  berth-sandbox jobs --dir $dir --label elastic --count 20 --duration 10s
  berth status
  berth explain elastic
  berth jobs
  kubectl get runnerpools,pods -o wide
  tail -f $dir/berth.log

To end them:

  kill $operator; ./dev exec berth-sandbox down --dir $dir
TEXT
fi
