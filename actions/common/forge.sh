# shellcheck shell=bash
# What the actions that talk to the forge share.

# shellcheck source=actions/common/inputs.sh
source "$(dirname "${BASH_SOURCE[0]}")/inputs.sh"

# Runs that subcommand with $options, and sets $answer to what it printed, even if it failed.
ask_forge() {
    local program=$INPUT_PROGRAM token=${INPUT_TOKEN:-}
    add_values branch forge repository server-url
    add_free_arguments
    forget_inputs
    # shellcheck disable=SC2034 # for the caller
    answer=$(SBX_PUBLISH_TOKEN=$token "$program" "$1" ${options[@]+"${options[@]}"})
}
