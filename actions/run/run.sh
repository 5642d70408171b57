#!/usr/bin/env bash
# Runs the job, then sets the step's outputs and summary, however the job ended.
set -euo pipefail

# shellcheck source=actions/common/inputs.sh
source "$(dirname "${BASH_SOURCE[0]}")/../common/inputs.sh"

collect_options() {
    INPUT_PRESET=$(tr ', ' '[\n*]' <<<"${INPUT_PRESET:-}")
    add_values timeout idle-timeout memory cpus pids disk checkout source source-sha256 settings \
        require setup setup-settings verify max-files max-patch-size fail-on credentials \
        max-tokens max-cost prices task task-file attempts resume
    add_lists preset allow-domain deny-domain allow-url no-inspect allow-read deny-read \
        allow-write deny-write env secret artifact only protect setup-input allow-provider-tool
    add_switches learn weaker-nested no-timeline
    add_free_arguments
    options+=(--out "$out")
    if [[ -n ${INPUT_RUN:-} ]]; then options+=(-- bash -eo pipefail -c "$INPUT_RUN"); fi
}

# The earlier result leaves the folder, so that a run which cannot resume it takes its place in the
# cache. Otherwise one conflict would fail every later night.
resume_unfinished() {
    is_true resume-unfinished || return 0
    [[ -n ${INPUT_OUT:-} && -z ${INPUT_RESUME:-} && ! -e $out/.git ]] ||
        fail "the input resume-unfinished needs out, and excludes resume" \
            "fix: name in out a folder for the results alone, and keep it in a cache"
    [[ -f $out/result.env && ! -L $out ]] || return 0
    case $(result_value SBX_OUTCOME),$(result_value SBX_CHANGED) in
    timed_out,true | out_of_budget,true) INPUT_RESUME=$scratch/earlier ;;
    esac
    mv "$out" "$scratch/earlier"
}

# For a subcommand whose failure is not the step's.
unannotated() {
    GITHUB_ACTIONS='' "$program" "$@"
}

# A failure here is left to sbx-run, which refuses to start without what the job needs.
prepare_host() {
    case ${INPUT_PREPARE:-auto} in
    auto) [[ ${RUNNER_ENVIRONMENT:-} == github-hosted && $(uname -s) == Linux ]] || return 0 ;;
    true) ;;
    false) return 0 ;;
    *) fail "the input prepare must be auto, true or false" ;;
    esac
    unannotated doctor --fix || echo "sbx-run: warning: this runner cannot give full mode" >&2
}

# The runner cancels a step by signalling this process alone, and bash would not pass that on.
run_job() {
    local job='' status signalled=false
    trap 'signalled=true; [[ -z $job ]] || kill -TERM "$job" 2>/dev/null || true' INT TERM HUP
    "$program" "${options[@]}" &
    job=$!
    if $signalled; then kill -TERM "$job"; fi
    while :; do
        signalled=false status=0
        wait "$job" || status=$?
        $signalled || return "$status"
    done
}

# After a usage error the folder may hold older results, or files that came with the checkout.
has_fresh_results() {
    [[ -f $out/report.json && ! -L $out/report.json ]] &&
        [[ -z $(find "$started" -newer "$out/report.json") ]]
}

# If sbx-run itself was killed, its work is still in the state folder.
recover() {
    local word previous='' places=()
    for word in "${options[@]}"; do
        case $previous in --state-dir | --settings) places+=("$previous" "$word") ;; esac
        case $word in --state-dir=* | --settings=*) places+=("$word") ;; esac
        previous=$word
    done
    unannotated gc ${places[@]+"${places[@]}"} </dev/null || true
}

result_value() {
    sed -n "s/^$1=//p" "$out/result.env"
}

set_usage() {
    local kind count tokens=0 cost
    for kind in INPUT CACHE_READ CACHE_WRITE OUTPUT; do
        count=$(result_value "SBX_${kind}_TOKENS")
        if [[ -n $tokens && $count =~ ^[0-9]+$ ]]; then tokens=$((tokens + count)); else tokens=; fi
    done
    cost=$(result_value SBX_COST_USD)
    set_output tokens "$tokens"
    set_output cost-usd "${cost#null}"
}

publish_results() {
    set_usage
    set_output outcome "$(result_value SBX_OUTCOME)"
    set_output changed "$(result_value SBX_CHANGED)"
    set_output report "$out/report.json"
    set_output results "$out"
    if [[ -f $out/changes.patch ]]; then set_output patch "$out/changes.patch"; fi
    cat "$out/summary.md" >>"$GITHUB_STEP_SUMMARY"
}

finish() {
    local status=$?
    set_output exit-code "$status"
    if ((status > 128)) && ! has_fresh_results; then
        recover
        annotate "sbx-run was killed by signal $((status - 128)) before it had written its results"
    fi
    if has_fresh_results; then
        publish_results
    else
        set_output outcome error
        set_output changed false
        printf '## sbx-run: error\n\nThere are no results. The log of the step says why.\n' \
            >>"$GITHUB_STEP_SUMMARY"
    fi
}

program=$INPUT_PROGRAM
scratch=$(mktemp -d "$RUNNER_TEMP/sbx-run.XXXXXX")
started=$scratch/started
touch "$started"
out=${INPUT_OUT:-$scratch/result}
[[ $out == /* ]] || out=$PWD/$out
trap finish EXIT

[[ -n ${INPUT_RUN:-}${INPUT_TASK:-}${INPUT_TASK_FILE:-} ]] ||
    fail "there is no job" "fix: give one of the inputs run, task and task-file"
resume_unfinished
collect_options
prepare_host
forget_inputs
run_job
