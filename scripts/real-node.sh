#!/usr/bin/env bash
# Runs a command against a one-node cluster whose kubelet starts real containers. It needs root.
#
#   ./dev exec scripts/real-node.sh COMMAND [ARG…]
#   scripts/real-node.sh --prepare       installs the Debian packages that are missing
#
# All of it lives in network, mount and process namespaces of its own, which have no route out and end with the command.
# The command gets KUBECONFIG, NODE_IP and CLUSTER_DIR, the images localhost/pause:1 and localhost/runner:1, and a
# registry at NODE_IP:5000. There is no DNS and no kube-proxy: of the Services, pods reach only the API server's.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export PATH=$PATH:/usr/sbin:/sbin

die() { echo "real-node: $*" >&2; exit "${code:-1}"; }

prepare() {
  local missing=()
  { type -P containerd && type -P ctr; } >/dev/null || missing+=(containerd)
  type -P runc >/dev/null || missing+=(runc)
  type -P ip >/dev/null || missing+=(iproute2)
  type -P openssl >/dev/null || missing+=(openssl)
  [ -x /usr/lib/cni/bridge ] || missing+=(containernetworking-plugins)
  if ! type -P busybox >/dev/null || ldd "$(type -P busybox)" >/dev/null 2>&1; then missing+=(busybox-static); fi
  [ ${#missing[@]} -gt 0 ] || return 0
  type -P apt-get >/dev/null || die "install what Debian calls ${missing[*]}"
  echo "real-node: installing ${missing[*]}" >&2
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

start() { "$@" >"$dir/$1.log" 2>&1 & }

await() {
  local deadline=$((SECONDS + 120))
  until "$@" >/dev/null 2>&1; do
    [ $SECONDS -lt $deadline ] || die "gave up waiting for: $*"
    sleep 0.2
  done
}

isolate() {
  local path setting
  mount --make-rshared /
  for path in /run /var/log /var/lib; do mount -t tmpfs tmpfs "$path"; done
  # The kubelet rewrites these kernel settings unless they have its values, so it is shown copies that do.
  for path in /proc/sys/vm /proc/sys/kernel; do
    mount --bind "$path" "$path"
    mount -o remount,ro,bind "$path"
  done
  for setting in kernel/panic=10 kernel/panic_on_oops=1 vm/overcommit_memory=1; do
    path=/run/$(basename "${setting%=*}")
    echo "${setting#*=}" >"$path"
    mount --bind "$path" "/proc/sys/${setting%=*}"
  done
  ip link set lo up
  ip link add node type bridge
  ip address add "$NODE_IP/24" dev node
  # The API server answers at its Service's address itself, in place of kube-proxy.
  ip address add 10.96.0.1/32 dev node
  ip link set node up
}

start_control_plane() {
  local token
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >"$dir/tokens.csv"
  openssl ecparam -name prime256v1 -genkey -noout -out "$dir/accounts.key"
  install -m 600 /dev/stdin "$KUBECONFIG" <<YAML
apiVersion: v1
kind: Config
current-context: real
clusters: [{name: real, cluster: {server: "https://$NODE_IP", certificate-authority: $dir/certs/apiserver.crt}}]
users: [{name: admin, user: {token: "$token"}}]
contexts: [{name: real, context: {cluster: real, user: admin}}]
YAML
  start etcd --data-dir /run/etcd
  # Aggregator routing sends a webhook's calls straight to its Service's pods.
  start kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir "$dir/certs" --secure-port 443 \
    --advertise-address "$NODE_IP" --token-auth-file "$dir/tokens.csv" --authorization-mode RBAC \
    --service-account-key-file "$dir/accounts.key" --service-account-signing-key-file "$dir/accounts.key" \
    --service-account-issuer https://kubernetes.default.svc --service-cluster-ip-range 10.96.0.0/24 \
    --enable-aggregator-routing --kubelet-preferred-address-types InternalIP
  await test -s "$dir/certs/apiserver.crt"
  await kubectl get --raw /readyz
  start kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0
  start kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 \
    --root-ca-file "$dir/certs/apiserver.crt"
}

# Both are busybox. The runner's also has the stand-in for the runner program.
import_images() {
  local name files=$dir/files
  mkdir -p "$files/bin" "$files/home"
  mkdir -m 1777 "$files/tmp"
  # The container hooks move what is in externals.
  mkdir -m 777 "$files/home/runner" "$files/home/runner/externals"
  install -m 666 /dev/null "$files/home/runner/externals/tool"
  cp "$(type -P busybox)" "$files/bin"
  for name in $(busybox --list); do [ "$name" = busybox ] || ln -s busybox "$files/bin/$name"; done
  install "$root"/tests/real_node/*.sh "$files/home/runner"
  tar -C "$files" -cf "$dir/pause.tar" bin
  tar -C "$files" -cf "$dir/runner.tar" bin home tmp
  await crane catalog 127.0.0.1:5000
  for name in pause runner; do
    crane append --oci-empty-base --new_layer "$dir/$name.tar" --new_tag "127.0.0.1:5000/$name"
    crane mutate "127.0.0.1:5000/$name" --set-platform linux/amd64 --user 65535 --env PATH=/bin --cmd sleep,999999 \
      --tag "localhost/$name:1" --output "$dir/image.tar"
    ctr -n k8s.io images import "$dir/image.tar"
  done >"$dir/images.log" 2>&1
}

start_node() {
  mkdir "$dir/cni"
  cat >"$dir/cni/10.conflist" <<JSON
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "pods", "isGateway": true,
 "ipam": {"type": "host-local", "subnet": "10.201.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}
JSON
  cat >"$dir/containerd.toml" <<TOML
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = "$dir/cni"
TOML
  cat >"$dir/kubelet.yaml" <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
evictionHard: {memory.available: 100Mi}
failSwapOn: false
# Without cgroupsPerQOS the resize code panics, and a race at a container's start can reach it.
featureGates: {KubeletInUserNamespace: true, InPlacePodVerticalScaling: false}
imageGCHighThresholdPercent: 100
localStorageCapacityIsolation: false
makeIPTablesUtilChains: false
resolvConf: ""
YAML
  start containerd --config "$dir/containerd.toml"
  start crane registry serve --address :5000
  await ctr version
  import_images
  start kubelet --config "$dir/kubelet.yaml" --kubeconfig "$KUBECONFIG" --hostname-override real --node-ip "$NODE_IP"
  await kubectl wait node/real --for condition=Ready --timeout 1s
  await kubectl get serviceaccount default
}

[ $# -gt 0 ] || code=2 die "usage: real-node.sh --prepare | COMMAND [ARG…]"
[ "$(id -u)" -eq 0 ] || die "this needs root"
if [ "$1" = --prepare ]; then
  prepare
elif [ "$1" != --inside ] || [ $$ -ne 1 ]; then
  CLUSTER_DIR=$(mktemp -d -t berth-real-node.XXXXXX)
  export CLUSTER_DIR
  unshare --net --mount --pid --fork --mount-proc --kill-child "$0" --inside "$@" ||
    code=$? die "the logs are in $CLUSTER_DIR"
  rm -rf "$CLUSTER_DIR"
else
  dir=$CLUSTER_DIR
  export NODE_IP=10.200.0.1 KUBECONFIG=$dir/kubeconfig KUBECACHEDIR=$dir/cache
  unset http_proxy https_proxy HTTP_PROXY HTTPS_PROXY
  isolate
  start_control_plane
  start_node
  # Containers that stop in good order leave no cgroups behind.
  trap 'kubectl delete deployments,pods --all -A --grace-period 1 --timeout 20s >/dev/null 2>&1 || true' EXIT
  "${@:2}"
fi
