#!/usr/bin/env bash
# private-names.sh FILE…: fails if a source's private function has a namesake in another source of its folder. The two
# compile as one file, where a call could silently go to the other.
set -euo pipefail

awk '
  FNR == 1 { folder = FILENAME; sub(/\/[^\/]*$/, "", folder); is_private = 0 }
  /^namespace \{/ { is_private = 1 }
  /^\}  \/\/ namespace$/ { is_private = 0 }
  /^[A-Za-z[][^=]* [*&]*[a-z_][a-z_0-9]*\(/ && match($0, / [*&]*[a-z_][a-z_0-9]*\(/) {
    key = folder ":" substr($0, RSTART, RLENGTH - 1)
    if (key in home && home[key] != FILENAME && (is_private || key in private)) {
      print FILENAME ":" FNR ":" substr($0, RSTART, RLENGTH - 1) " is also in " home[key]
      has_failed = 1
    }
    home[key] = FILENAME
    if (is_private) private[key] = 1
  }
  END { exit has_failed }
' "$@"
