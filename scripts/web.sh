#!/usr/bin/env bash
# Checks the dashboard's page, and runs scripts that drive it in a browser. It installs what it needs, without root.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build
# shellcheck source=scripts/toolchain.sh
source "$root/scripts/toolchain.sh"

npm_packages=(playwright-core@1.66.1 @types/node@24.10.1)
debian_packages=(chromium-headless-shell fonts-inter fonts-dejavu-core)

use_node() {
  local tools folder
  tools=$(environment scripts/web-environment.yml)
  # tsc finds its files through CONDA_PREFIX.
  export PATH=$tools/bin:$PATH CONDA_PREFIX=$tools
  folder=$(folder_for npm "${npm_packages[@]}")
  once "$folder" npm install --prefix . --no-package-lock --ignore-scripts --no-audit --no-fund "${npm_packages[@]}"
  export NODE_PATH=$folder/node_modules
}

unpack_chromium() {
  echo "web: unpacking Chromium into $PWD (once)"
  unpack_debian "${debian_packages[@]}" || { echo "web: install Chromium or Chrome, or name one in BERTH_CHROMIUM"; return 1; }
  cat >fonts.conf <<XML
<fontconfig>
  <dir>$PWD/usr/share/fonts</dir>
  <cachedir>$PWD/font-cache</cachedir>
  <alias binding="same"><family>sans</family><prefer><family>Inter</family></prefer></alias>
  <alias binding="same"><family>monospace</family><prefer><family>DejaVu Sans Mono</family></prefer></alias>
</fontconfig>
XML
  cat >chromium <<SCRIPT
#!/bin/sh
export LD_LIBRARY_PATH="$PWD/usr/lib/x86_64-linux-gnu:$PWD/usr/lib/x86_64-linux-gnu/pulseaudio:$PWD/lib/x86_64-linux-gnu"
export FONTCONFIG_FILE="$PWD/fonts.conf"
exec "$PWD/usr/lib/chromium/chromium-headless-shell" "\$@"
SCRIPT
  chmod +x chromium
  ./chromium --version
}

use_browser() {
  local name folder
  for name in chromium-headless-shell chromium google-chrome; do
    [ -n "${BERTH_CHROMIUM:-}" ] || BERTH_CHROMIUM=$(type -P "$name" || true)
  done
  if [ -z "$BERTH_CHROMIUM" ]; then
    type -P apt-get >/dev/null || { echo "web: install Chromium or Chrome, or name one in BERTH_CHROMIUM" >&2; exit 1; }
    folder=$(folder_for chromium "${debian_packages[@]}")
    once "$folder" unpack_chromium
    BERTH_CHROMIUM=$folder/chromium
  fi
  export BERTH_CHROMIUM
}

check_types() {
  tsc --noEmit --allowJs --checkJs --strict --noUncheckedIndexedAccess --noImplicitReturns --target es2023 \
    --module preserve --lib es2023,dom,dom.iterable "$@"
}

check_style() {
  biome check --error-on-warnings --indent-style space --line-width 120 "$@" src/dashboard/page/*.{js,ts} tests/browser/*.cjs
}

case ${1:-} in
  lint)
    use_node
    cd "$root"
    check_types src/dashboard/page/*.{js,ts}
    check_types --skipLibCheck --baseUrl "$NODE_PATH" --typeRoots "$NODE_PATH/@types" --types node tests/browser/*.cjs
    check_style
    biome lint --error-on-warnings src/dashboard/page/*.{css,html}
    echo "web: clean"
    ;;
  format)
    use_node
    cd "$root"
    check_style --write
    ;;
  install)
    use_node
    use_browser
    ;;
  run)
    use_node
    use_browser
    exec node "${@:2}"
    ;;
  *)
    cat >&2 <<'TEXT'
Usage: scripts/web.sh COMMAND

  lint          Check the page's script with TypeScript and Biome
  format        Format it in place
  install       Fetch the tools and the browser ahead of time
  run SCRIPT…   Run a script with Node.js, Playwright and the browser in $BERTH_CHROMIUM
TEXT
    exit 2
    ;;
esac
