# shellcheck shell=bash
# The cross-compiler and the libraries for arm64. Source it after toolchain.sh.

: "${cache:?}"

# With all that it loads, but for the C library and what conda's environment has too.
libpq_packages=(libpq5 libldap-2.5-0 libsasl2-2 libgnutls30 libp11-kit0 libidn2-0 libunistring2 libtasn1-6 libnettle8
  libhogweed6 libgmp10 libffi8)

borrow_for_arm64() {
  local package
  DEBIAN_ARCHITECTURE=arm64 unpack_debian libpq-dev base-files &&
    mkdir -p {lib,share}/cmake libpq include licences &&
    cp -a usr/lib/aarch64-linux-gnu/lib{pq,ldap,lber,sasl2,gnutls,p11-kit,idn2,unistring,tasn1,nettle,hogweed,gmp,ffi}[-.]*so* libpq &&
    cp -rL usr/share/common-licenses licences/debian-common-licenses &&
    ln -s "${toolchain:?}"/include/{boost,CLI,toml.hpp,toml11} include &&
    cp -r "$toolchain"/lib/cmake/{Boost-*,boost_headers-*,toml11} lib/cmake &&
    cp -r "$toolchain/share/cmake/CLI11" share/cmake || return
  for package in "${libpq_packages[@]}"; do
    install -D -m 644 "usr/share/doc/$package/copyright" "licences/debian-$package/copyright" || return
  done
}

# Sets $cross, $arm64_compiler, $arm64_libraries and $arm64_borrowed.
use_arm64() {
  cross=$(environment environment-cross.yml)
  export arm64_compiler=$cross/bin/aarch64-conda-linux-gnu-g++
  arm64_libraries=$(CONDA_SUBDIR=linux-aarch64 CONDA_OVERRIDE_GLIBC=2.34 environment environment-arm64.yml)
  arm64_borrowed=$(folder_for arm64-borrowed "${toolchain:?}" "${libpq_packages[@]}")
  once "$arm64_borrowed" borrow_for_arm64 || {
    echo "dev: the arm64 build takes libpq from Debian's packages; elsewhere, run ./dev package amd64" >&2
    return 1
  }
}

# compile_arm64 FOLDER builds FOLDER/bin/berth.
compile_arm64() {
  use_toolchain
  use_arm64
  if ! grep -qsF "$arm64_libraries/lib:$arm64_borrowed/" "$1/build.ninja" || ! grep -qsF "$arm64_compiler" "$1/CMakeFiles/rules.ninja"; then
    cmake -S "${root:?}" -B "$1" -G Ninja --fresh --log-level=WARNING -DBUILD_TESTING=OFF \
      -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CXX_COMPILER="$arm64_compiler" \
      -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_FIND_ROOT_PATH="$arm64_libraries;$arm64_borrowed" \
      -DCMAKE_FIND_ROOT_PATH_MODE_{PACKAGE,LIBRARY,INCLUDE}=ONLY -DPostgreSQL_LIBRARY="$arm64_borrowed/libpq/libpq.so" \
      -DCMAKE_EXE_LINKER_FLAGS="-Wl,-rpath-link,$arm64_libraries/lib:$arm64_borrowed/libpq" >/dev/null
  fi
  cmake --build "$1" --parallel "$(nproc)" --target berth >&2
}
