#!/usr/bin/env bash
# Publishes a result folder, and sets the step's output `url`.
set -euo pipefail

# shellcheck source=actions/common/forge.sh
source "$(dirname "${BASH_SOURCE[0]}")/../common/forge.sh"

[[ -n ${INPUT_RESULTS:-} ]] || fail "the input results is empty" "fix: name the result folder in it"

# A workflow has a key as a secret's text, and ssh-keygen wants a file that only we can read.
if [[ ${INPUT_SIGN_KEY:-} == *'PRIVATE KEY'* ]]; then
    scratch=$(mktemp -d "$RUNNER_TEMP/sbx-run.XXXXXX")
    trap 'rm -rf "$scratch"' EXIT
    (umask 077 && printf '%s\n' "$INPUT_SIGN_KEY" >"$scratch/key")
    INPUT_SIGN_KEY=$scratch/key
fi

options=("$INPUT_RESULTS")
add_values base title if-open sign-key author max-files max-patch-size
add_lists label protect
add_switches draft dry-run

status=0
ask_forge publish || status=$?
set_output url "$answer"
if ((status == 0)) && [[ -n $answer ]]; then
    printf 'Pull request: <%s>\n' "$answer" | tee -a "$GITHUB_STEP_SUMMARY"
fi
exit "$status"
