# shellcheck shell=bash
# Installs the conda environments that ./dev uses. They are cached outside the checkout, keyed by their file's content.

: "${root:?}" "${build:?}"
cache=${BERTH_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/berth}
micromamba_release=https://github.com/mamba-org/micromamba-releases/releases/download/2.3.3-0

# Prints the path of a conda-compatible installer, downloading micromamba when there is none.
find_installer() {
  local name download=$cache/micromamba
  for name in micromamba mamba conda; do
    type -P "$name" && return
  done
  if [ ! -x "$download" ]; then
    echo "dev: downloading micromamba" >&2
    curl -fsSL -o "$download.part" "$micromamba_release/micromamba-linux-64" || return
    echo "$(curl -fsSL "$micromamba_release/micromamba-linux-64.sha256" | cut -d' ' -f1)  $download.part" |
      sha256sum --check --status || { echo "dev: micromamba's checksum does not match" >&2; return 1; }
    chmod +x "$download.part" && mv "$download.part" "$download"
  fi
  echo "$download"
}

# Prints the prefix of the environment that FILE describes, creating it first if need be.
environment() {
  local file=$root/$1 prefix installer
  if [ "$(uname -sm)" != "Linux x86_64" ]; then
    echo "dev: the pinned toolchain is for Linux on x86-64, and this is $(uname -sm)" >&2
    return 1
  fi
  prefix=$cache/env-$(sha256sum <"$file" | cut -c1-12)
  mkdir -p "$cache"
  # One lock for all, since they share the installer and its downloads.
  [ -e "$prefix/.complete" ] || (
    flock 9
    [ ! -e "$prefix/.complete" ] || exit 0
    installer=$(find_installer) || exit
    echo "dev: installing $1 into $prefix (once)" >&2
    rm -rf "$prefix"
    case $installer in
      *micromamba) "$installer" create --yes --quiet --root-prefix "$cache/mamba" --prefix "$prefix" --file "$file" \
        --platform "${CONDA_SUBDIR:-linux-64}" ;;
      *) "$installer" env create --quiet --prefix "$prefix" --file "$file" ;;
    esac >&2 && touch "$prefix/.complete"
  ) 9>"$cache/environments.lock" || return
  echo "$prefix"
}

use_toolchain() {
  toolchain=$(environment environment.yml)
  export compiler=$toolchain/bin/x86_64-conda-linux-gnu-g++
  export PATH=$build/bin:$toolchain/bin:$PATH
  export CCACHE_DIR=${CCACHE_DIR:-$cache/ccache} CCACHE_BASEDIR=$root CCACHE_SLOPPINESS=pch_defines,time_macros
}

use_linters() {
  local linters
  linters=$(environment environment-lint.yml)
  export PATH=$linters/bin:$PATH
}

use_tools() {
  local tools
  tools=$(environment environment-tools.yml)
  export PATH=$tools/bin:$PATH
}

# once FOLDER COMMAND… fills the folder by running the command in it, unless that has been done.
once() {
  mkdir -p "$cache"
  (
    flock 9
    [ ! -e "$1/.complete" ] || exit 0
    rm -rf "$1" && mkdir "$1" && cd "$1" || exit
    "${@:2}" >&2
    status=$?
    [ $status -eq 0 ] || exit $status
    touch .complete
  ) 9>"$1.lock"
}

folder_for() {
  echo "$cache/$1-$(echo "${@:2}" | sha256sum | cut -c1-12)"
}

# Unpacks these Debian packages here, with what this machine lacks for them. Nothing is installed on the system.
# With $DEBIAN_ARCHITECTURE they are for that one, of which it has nothing.
unpack_debian() {
  local package options=(-qq -o "Dir::State::lists=$PWD/apt/lists" -o "Dir::Cache=$PWD/apt" -o Debug::NoLocking=true
    -o "APT::Sandbox::User=$(id -un)")
  mkdir -p apt/lists/partial apt/archives/partial
  if [ -n "${DEBIAN_ARCHITECTURE:-}" ]; then
    touch apt/status
    options+=(-o "APT::Architecture=$DEBIAN_ARCHITECTURE" -o "APT::Architectures::=$DEBIAN_ARCHITECTURE"
      -o "Dir::State::status=$PWD/apt/status")
  fi
  # The system's hooks would clean the system's own cache.
  printf '#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n' >apt/settings
  apt-get -c apt/settings "${options[@]}" update || return
  apt-get -c apt/settings "${options[@]}" install --download-only --reinstall --no-install-recommends --yes "$@" || return
  for package in apt/archives/*.deb; do dpkg-deb --extract "$package" .; done
  rm -rf apt
}
