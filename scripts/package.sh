#!/usr/bin/env bash
# package.sh BUILD ARCHITECTURE…: makes the archives, the image and the charts in BUILD/dist, from the programs built there.
# BERTH_IMAGE is the image's repository, and what the chart then installs by default.
set -euo pipefail
umask 022

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(realpath "${1:?usage: package.sh BUILD ARCHITECTURE…}")
architectures=("${@:2}")
# shellcheck source=scripts/toolchain.sh
source "$root/scripts/toolchain.sh"
# shellcheck source=scripts/arm64.sh
source "$root/scripts/arm64.sh"
use_toolchain
use_tools

version=$(berth --version | cut -d' ' -f2)
repository=${BERTH_IMAGE:-localhost/berth}
dist=$build/dist
work=$(mktemp -d)
trap 'jobs -p | xargs -r kill; rm -rf "$work"' EXIT

pack() { tar --sort=name --owner=0 --group=0 --numeric-owner --mtime="@${SOURCE_DATE_EPOCH:-0}" "$@"; }

# Sets what the functions below need to know of $architecture.
choose_architecture() {
  local its_compiler=$compiler
  program=$build/bin/berth library_folders=("$toolchain/lib")
  if [ "$architecture" = arm64 ]; then
    use_arm64
    its_compiler=$arm64_compiler program=$build/arm64/bin/berth
    library_folders=("$arm64_libraries/lib" "$arm64_borrowed/libpq")
  fi
  name=berth-$version-linux-$architecture
  tree=$work/$name
  sysroot=$("$its_compiler" -print-sysroot)
  binutils=${its_compiler%g++}
}

# Prints the path of each library that these programs load, under the name that they know it by.
libraries_of() {
  local pending=("$@") library folder
  local -A seen
  while [ ${#pending[@]} -gt 0 ]; do
    for library in $(patchelf --print-needed "${pending[0]}"); do
      for folder in "${library_folders[@]}" "$sysroot/lib64" ""; do
        [ -n "$folder" ] || { echo "package: ${pending[0]} needs $library, which is nowhere" >&2; return 1; }
        [ ! -e "$folder/$library" ] || break
      done
      [ -n "${seen[$library]:-}" ] || pending+=("$folder/$library")
      seen[$library]=$folder/$library
    done
    pending=("${pending[@]:1}")
  done
  printf '%s\n' "${seen[@]}" | sort
}

# Prints the folder of the cache, mostly a conda environment, that this file is in.
prefix_of() {
  local within=${1#"$cache"/}
  echo "$cache/${within%%/*}"
}

# Copies the licences of the package that holds this file.
credit() {
  local prefix record folder unpacked credits=$tree/share/doc/berth/third-party
  prefix=$(prefix_of "$1")
  if [ ! -d "$prefix/conda-meta" ]; then
    mkdir -p "$credits" && cp -r "$prefix/licences/." "$credits"
    return
  fi
  record=$(grep -lF "\"$(realpath --relative-to "$prefix" "$1")\"" "$prefix"/conda-meta/*.json | head -n1)
  folder=$credits/$(basename "$record" .json)
  mkdir -p "$folder"
  grep -oP -m1 '"license": "\K[^"]+' "$record" >"$folder/SPDX"
  unpacked=$(grep -oP -m1 '"extracted_package_dir": "\K[^"]+' "$record")
  [ ! -d "$unpacked/info/licenses" ] || cp -rL "$unpacked/info/licenses/." "$folder"
}

# OpenSSL and Kerberos look for settings and plugins under the prefix that they were installed in, where on another
# machine anybody might put some. This swaps it for a path of the same length that cannot exist.
relocate() {
  local file=$1 rpath=$2 prefix nowhere
  "${binutils}strip" --strip-unneeded "$file"
  patchelf --force-rpath --set-rpath "$rpath" "$file"
  for prefix in "$cache"/{env,arm64}-*/; do
    prefix=${prefix%/}
    grep -qF "$prefix" "$file" || continue
    nowhere=$(printf '/dev/null%*s' $((${#prefix} - 9)) '' | tr ' ' /)
    LC_ALL=C sed -i "s|$(printf %s "$prefix" | sed 's/[][|.*^$\\]/\\&/g')|$nowhere|g" "$file"
  done
}

# shellcheck disable=SC2016 # the loader expands $ORIGIN
bundle_berth() {
  local libraries library path
  # The completion scripts and the docs are the same for every architecture.
  cmake --install "$build" --prefix "$tree" >/dev/null
  rm "$tree/bin/berth-sandbox"
  install "$program" "$tree/bin/berth"
  mkdir -p "$tree/lib" "$tree/share/zoneinfo"
  libraries=$(libraries_of "$program")
  while read -r path; do
    [[ $path != "$sysroot"/* ]] || continue
    library=${path##*/}
    credit "$path"
    if [[ $library == libicudata.* ]]; then
      # 32 MB of Unicode tables, for libcurl's cookies. Berth has none.
      echo "const char icudt${library##*.}_dat[64] = {0};" |
        "${binutils}gcc" -x c -shared -nostdlib -Wl,-soname,"$library" -o "$tree/lib/$library" -
    else
      install "$path" "$tree/lib/$library"
    fi
    relocate "$tree/lib/$library" '$ORIGIN'
  done <<<"$libraries"
  for path in include/{CLI/CLI,toml,boost/json}.hpp share/zoneinfo/tzdata.zi; do credit "$toolchain/$path"; done
  # This libstdc++ looks for them beside itself.
  cp "$toolchain"/share/zoneinfo/{tzdata.zi,leapseconds} "$tree/share/zoneinfo"
  relocate "$tree/bin/berth" '$ORIGIN/../lib'
  install -D -m 644 -t "$tree/share/berth" "$dist"/berth-{,pools-}"$version.tgz"
}

# It needs no library that berth does not. The control plane stays out of bin, so that it shadows nobody's kubectl.
# shellcheck disable=SC2016 # the loader expands $ORIGIN
bundle_sandbox() {
  local part
  install -D -t "$tree/libexec/berth" "$build/bin/berth-sandbox"
  relocate "$tree/libexec/berth/berth-sandbox" '$ORIGIN/../../lib'
  for part in etcd kube-apiserver kube-scheduler kube-controller-manager kubectl; do
    install "$toolchain/bin/$part" "$tree/libexec/berth"
    if grep -qF "$toolchain" "$toolchain/bin/$part"; then relocate "$tree/libexec/berth/$part" '$ORIGIN/../../lib'; fi
    credit "$toolchain/bin/$part"
  done
  install /dev/stdin "$tree/bin/berth-sandbox" <<'SCRIPT'
#!/bin/sh
PATH=$(dirname "$(readlink -f "$0")")/../libexec/berth:$PATH exec berth-sandbox "$@"
SCRIPT
}

make_charts() {
  cp -rL "$root/charts/berth" "$work/chart"
  sed -i "s|^  repository: .*|  repository: $repository|" "$work/chart/values.yaml"
  [ ${#architectures[@]} -gt 1 ] || sed -i "s|^  architecture: .*|  architecture: ${architectures[0]}|" "$work/chart/values.yaml"
  helm package "$work/chart" --destination "$dist" >/dev/null
  helm package "$root/charts/berth-pools" --version "$version" --destination "$dist" >/dev/null
}

# berth and what it reads at run time, with no shell. The Containerfile copies this folder too.
make_root() {
  local loader image=$build/image-root/$architecture
  mkdir -p "$image"/{etc/ssl/certs,lib64,tmp,usr/bin,usr/share/doc/berth}
  cp "$tree/bin/berth" "$image/usr/bin"
  cp -r "$tree/lib" "$image/usr"
  libraries_of "$program" | grep -F "$sysroot/" | xargs -d '\n' cp -t "$image/lib64"
  loader=$(patchelf --print-interpreter "$program")
  install -D "$sysroot/lib64/${loader##*/}" "$image$loader"
  cp -r "$tree/share/zoneinfo" "$image/usr/share"
  install -m 644 "$toolchain/ssl/cacert.pem" "$image/etc/ssl/certs/ca-certificates.crt"
  credit "$sysroot/lib64/libc.so.6"
  credit "$toolchain/ssl/cacert.pem"
  cp -r "$tree"/share/doc/berth/{LICENSE,third-party} "$image/usr/share/doc/berth"
  echo 'berth:x:65532:65532::/:/usr/bin/berth' >"$image/etc/passwd"
  echo 'berth:x:65532:' >"$image/etc/group"
  echo 'hosts: files dns' >"$image/etc/nsswitch.conf"
  chmod -R go=rX "$image"
  chmod 1777 "$image/tmp"
}

crane_quietly() { crane "$@" >"$work/crane.log" 2>&1 || { cat "$work/crane.log" >&2; return 1; }; }

# crane edits images only in a registry, so it gets one on loopback.
make_image() {
  local port='' draft config layer parts=()
  crane registry serve --address 127.0.0.1:0 2>"$work/registry.log" &
  until [ -n "$port" ]; do
    kill -0 $! || { cat "$work/registry.log" >&2; return 1; }
    sleep 0.05
    port=$(sed -n 's/.*serving on port //p' "$work/registry.log")
  done
  draft=127.0.0.1:$port/berth:$version
  for architecture in "${architectures[@]}"; do
    (cd "$build/image-root/$architecture" && pack -cf "$work/layer.tar" -- *)
    crane_quietly append --oci-empty-base --new_layer "$work/layer.tar" --new_tag "$draft-$architecture"
    crane_quietly mutate "$draft-$architecture" --set-platform "linux/$architecture" --user 65532:65532 \
      --entrypoint /usr/bin/berth --cmd run --env PATH=/usr/bin --label org.opencontainers.image.title=Berth \
      --label "org.opencontainers.image.version=$version" --label org.opencontainers.image.licenses=Apache-2.0
    parts+=(--manifest "$draft-$architecture")
  done
  crane_quietly index append "${parts[@]}" --tag "$draft"
  crane_quietly pull --format oci --annotate-ref "$draft" "$build/image"

  # An OCI layout under the image's real name.
  sed -i "s|\"$draft\"|\"$version\", \"io.containerd.image.name\": \"$repository:$version\"|" "$build/image/index.json"
  # What crane push and an older docker load read. It cannot name two architectures.
  if [ ${#architectures[@]} -eq 1 ]; then
    { read -r config && read -r layer; } < <(crane manifest "$draft-$architecture" | grep -oP '"digest":"sha256:\K\w+')
    printf '[{"Config":"blobs/sha256/%s","RepoTags":["%s"],"Layers":["blobs/sha256/%s"]}]\n' \
      "$config" "$repository:$version" "$layer" >"$build/image/manifest.json"
  fi
  (cd "$build/image" && pack -cf "$dist/berth-$version-image.tar" -- *)
}

rm -rf "$dist" "$build"/{image,image-root}
mkdir -p "$dist"
make_charts
for architecture in "${architectures[@]}"; do
  choose_architecture
  bundle_berth
  make_root
  [ "$architecture" != amd64 ] || bundle_sandbox
  pack -C "$work" -c "$name" | gzip -n -4 >"$dist/$name.tar.gz"
done
make_image
cd "$dist"
sha256sum berth-* >SHA256SUMS
du -h --apparent-size "$dist"/berth-*
