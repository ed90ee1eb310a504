#!/bin/sh
# Stands in for GitHub's runner program: it shows its JIT config, takes one job, runs it, and reports the result.
set -eu

call() { wget -q -O - --post-data "$ACTIONS_RUNNER_INPUT_JITCONFIG" "$GITHUB_STAND_IN/runner/$1"; }

# So that a job can crash its runner.
trap 'call crash; exit 139' USR1

job=$(call take)
[ -n "$job" ] || exit 0
result=failed
sh -c "$job" && result=succeeded
call "finish?result=$result"
