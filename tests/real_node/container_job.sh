#!/bin/sh
# Calls the container hooks as GitHub's runner does, for a job with a service, a script step and a container step.
set -eu

work=/home/runner/_work
export RUNNER_WORKSPACE=$work/repo GITHUB_WORKSPACE=$work/repo/repo RUNNER_TEMP=$work/_temp
mkdir -p "$GITHUB_WORKSPACE" "$RUNNER_TEMP/_github_home" "$RUNNER_TEMP/_github_workflow" \
  "$RUNNER_TEMP/_runner_file_commands" "$RUNNER_TEMP/_runner_hook_responses"
response=$RUNNER_TEMP/_runner_hook_responses/response.json
state='{}'

hook() {
  : >"$response"
  printf '{"command": "%s", "responseFile": "%s", "state": %s, "args": %s}\n' "$1" "$response" "$state" "$2" |
    /node "$ACTIONS_RUNNER_CONTAINER_HOOKS"
}
trap 'hook cleanup_job null' EXIT

image='"image": "localhost/runner:1", "userMountVolumes": [], "systemMountVolumes": [], "portMappings": []'
step='"workingDirectory": "/__w/repo/repo", "environmentVariables": {"STEP": "yes"}, "prependPath": []'
service="{\"contextName\": \"cache\", \"environmentVariables\": {}, $image}"
hook prepare_job "{\"container\": {$image, $step}, \"services\": [$service]}"
state=$(/node -p "JSON.stringify(require('$response').state)")

echo hostname >"$RUNNER_TEMP/step.sh"
hook run_script_step "{\"entryPoint\": \"sh\", \"entryPointArgs\": [\"-e\", \"/__w/_temp/step.sh\"], $step}"
hook run_container_step "{\"entryPoint\": \"sleep\", \"entryPointArgs\": [\"2\"], $image, $step}"
