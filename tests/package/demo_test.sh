#!/usr/bin/env bash
# Runs the README's demo, and looks for each of its parts in what it prints.
set -euo pipefail

said=$("$(dirname "$0")/../../scripts/demo.sh")
for part in 'burst nodes came and have left again' 'as berth explain tells it' 'Verdict|succeeded' '^elastic|/elastic +10 '; do
  grep -Eq "$part" <<<"$said" || { printf '%s\n\nThe demo did not print: %s\n' "$said" "$part" >&2; exit 1; }
done
