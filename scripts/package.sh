#!/usr/bin/env bash
# package.sh BUILD: makes the archive, the image and the charts in BUILD/dist, from the programs built there.
# BERTH_IMAGE is the image's repository, and what the chart then installs by default.
set -euo pipefail
umask 022

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(realpath "${1:?usage: package.sh BUILD}")
# shellcheck source=scripts/toolchain.sh
source "$root/scripts/toolchain.sh"
use_toolchain
use_tools

version=$(berth --version | cut -d' ' -f2)
repository=${BERTH_IMAGE:-localhost/berth}
dist=$build/dist
work=$(mktemp -d)
trap 'jobs -p | xargs -r kill; rm -rf "$work"' EXIT
name=berth-$version-linux-amd64
tree=$work/$name
sysroot=$("$compiler" -print-sysroot)
binutils=${compiler%g++}

pack() { tar --sort=name --owner=0 --group=0 --numeric-owner --mtime="@${SOURCE_DATE_EPOCH:-0}" "$@"; }

# Prints the name and the path of each library that these programs load.
libraries_of() { ldd "$@" | sed -nE 's/^\s*(\S+) => (.*) \(0x.*/\1 \2/p' | sort -u -k1,1; }

# Copies the licences of the conda package that holds this file of the toolchain.
credit() {
  local record folder unpacked
  record=$(grep -lF "\"$(realpath --relative-to "$toolchain" "$1")\"" "$toolchain"/conda-meta/*.json | head -n1)
  folder=$tree/share/doc/berth/third-party/$(basename "$record" .json)
  mkdir -p "$folder"
  grep -oP -m1 '"license": "\K[^"]+' "$record" >"$folder/SPDX"
  unpacked=$(grep -oP -m1 '"extracted_package_dir": "\K[^"]+' "$record")
  [ ! -d "$unpacked/info/licenses" ] || cp -rL "$unpacked/info/licenses/." "$folder"
}

# OpenSSL and Kerberos look for settings and plugins under the prefix that they were installed in, where on another
# machine anybody might put some. This swaps it for a path of the same length that cannot exist.
relocate() {
  local file=$1 rpath=$2 nowhere
  "${binutils}strip" --strip-unneeded "$file"
  patchelf --force-rpath --set-rpath "$rpath" "$file"
  nowhere=$(printf '/dev/null%*s' $((${#toolchain} - 9)) '' | tr ' ' /)
  LC_ALL=C sed -i "s|$(printf %s "$toolchain" | sed 's/[][|.*^$\\]/\\&/g')|$nowhere|g" "$file"
}

# shellcheck disable=SC2016 # the loader expands $ORIGIN
bundle_programs() {
  local library path program
  cmake --install "$build" --prefix "$tree" >/dev/null
  mkdir -p "$tree/lib" "$tree/libexec/berth" "$tree/share/zoneinfo"
  while read -r library path; do
    [[ $path == "$toolchain"/* ]] || continue
    credit "$path"
    if [[ $library == libicudata.* ]]; then
      # 32 MB of Unicode tables, for libcurl's cookies and Boost.Regex. Berth uses neither.
      echo "const char icudt${library##*.}_dat[64] = {0};" |
        "${binutils}gcc" -x c -shared -nostdlib -Wl,-soname,"$library" -o "$tree/lib/$library" -
    else
      install "$path" "$tree/lib/$library"
    fi
    relocate "$tree/lib/$library" '$ORIGIN'
  done < <(libraries_of "$build/bin/berth" "$build/bin/berth-sandbox")
  for path in include/CLI/CLI.hpp include/toml.hpp share/zoneinfo/tzdata.zi; do credit "$toolchain/$path"; done
  # This libstdc++ looks for them beside itself.
  cp "$toolchain"/share/zoneinfo/{tzdata.zi,leapseconds} "$tree/share/zoneinfo"
  relocate "$tree/bin/berth" '$ORIGIN/../lib'

  # The control plane stays out of bin, so that it shadows nobody's kubectl.
  mv "$tree/bin/berth-sandbox" "$tree/libexec/berth"
  relocate "$tree/libexec/berth/berth-sandbox" '$ORIGIN/../../lib'
  for program in etcd kube-apiserver kube-scheduler kube-controller-manager kubectl; do
    install "$toolchain/bin/$program" "$tree/libexec/berth"
    if grep -qF "$toolchain" "$toolchain/bin/$program"; then relocate "$tree/libexec/berth/$program" '$ORIGIN/../../lib'; fi
    credit "$toolchain/bin/$program"
  done
  install /dev/stdin "$tree/bin/berth-sandbox" <<'SCRIPT'
#!/bin/sh
PATH=$(dirname "$(readlink -f "$0")")/../libexec/berth:$PATH exec berth-sandbox "$@"
SCRIPT
}

make_charts() {
  cp -rL "$root/charts/berth" "$work/chart"
  sed -i "s|^  repository: .*|  repository: $repository|" "$work/chart/values.yaml"
  helm package "$work/chart" --destination "$dist" >/dev/null
  helm package "$root/charts/berth-pools" --version "$version" --destination "$dist" >/dev/null
  install -D -m 644 -t "$tree/share/berth" "$dist"/berth-{,pools-}"$version.tgz"
}

# berth and what it reads at run time, with no shell. The Containerfile copies this folder too.
make_root() {
  local library path image=$build/image-root
  rm -rf "$image"
  mkdir -p "$image"/{etc/ssl/certs,lib64,tmp,usr/bin,usr/lib,usr/share/doc/berth}
  cp "$tree/bin/berth" "$image/usr/bin"
  while read -r library path; do
    if [[ $path == "$tree"/* ]]; then cp "$path" "$image/usr/lib"; else cp "$sysroot/lib64/$library" "$image/lib64"; fi
  done < <(libraries_of "$tree/bin/berth")
  cp "$sysroot/lib64/ld-linux-x86-64.so.2" "$image/lib64"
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

# crane edits images only in a registry, so it gets one on loopback.
make_image() {
  local port='' draft config layer
  crane registry serve --address 127.0.0.1:0 2>"$work/registry.log" &
  until [ -n "$port" ]; do
    kill -0 $! || { cat "$work/registry.log" >&2; return 1; }
    sleep 0.05
    port=$(sed -n 's/.*serving on port //p' "$work/registry.log")
  done
  draft=127.0.0.1:$port/berth:$version
  pack -C "$build/image-root" -cf "$work/layer.tar" etc lib64 tmp usr
  {
    crane append --oci-empty-base --new_layer "$work/layer.tar" --new_tag "$draft" &&
      crane mutate "$draft" --set-platform linux/amd64 --user 65532:65532 --entrypoint /usr/bin/berth --cmd run \
        --env PATH=/usr/bin --label org.opencontainers.image.title=Berth \
        --label "org.opencontainers.image.version=$version" --label org.opencontainers.image.licenses=Apache-2.0 &&
      crane pull --format oci --annotate-ref "$draft" "$work/image"
  } >"$work/crane.log" 2>&1 || { cat "$work/crane.log" >&2; return 1; }

  # An OCI layout under the image's real name, and the manifest.json that docker load and crane push read.
  sed -i "s|\"$draft\"|\"$version\", \"io.containerd.image.name\": \"$repository:$version\"|" "$work/image/index.json"
  { read -r config && read -r layer; } < <(crane manifest "$draft" | grep -oP '"digest":"sha256:\K\w+')
  printf '[{"Config":"blobs/sha256/%s","RepoTags":["%s"],"Layers":["blobs/sha256/%s"]}]\n' \
    "$config" "$repository:$version" "$layer" >"$work/image/manifest.json"
  pack -C "$work/image" -cf "$dist/berth-$version-image.tar" blobs index.json manifest.json oci-layout
}

rm -rf "$dist"
mkdir -p "$dist"
bundle_programs
make_charts
make_root
make_image
pack -C "$work" -c "$name" | gzip -n -4 >"$dist/$name.tar.gz"
cd "$dist"
sha256sum berth-* >SHA256SUMS
du -h --apparent-size "$dist"/berth-*
