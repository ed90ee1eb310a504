#!/usr/bin/env bash
# Runs a test, and fails it on a sanitizer's report from any process that it started. A daemon's output and exit code
# reach nobody, and a test may expect `berth` to fail for another reason.
set -uo pipefail

reports=$(mktemp -d) || exit
trap 'rm -rf "$reports"' EXIT
export ASAN_OPTIONS=log_path=$reports/report:log_exe_name=1:detect_leaks=1:handle_abort=1:${ASAN_OPTIONS:-}
export UBSAN_OPTIONS=log_path=$reports/report:log_exe_name=1:print_stacktrace=1:${UBSAN_OPTIONS:-}

"$@"
status=$?
for report in "$reports"/*; do
  [ -s "$report" ] || continue
  echo "sanitizer: ${report##*/}"
  cat "$report"
  status=1
done
exit "$status"
