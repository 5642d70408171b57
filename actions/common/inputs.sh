# shellcheck shell=bash
# Turns an action's inputs into options. Inputs arrive only as variables: `idle-timeout` is
# $INPUT_IDLE_TIMEOUT. Written for bash 3.2, which macOS has.

options=()

# Shows on the workflow's page a failure that sbx-run cannot: it annotates its own. The job may
# have left a line open.
annotate() {
    local text=${1//'%'/%25}
    text=${text//$'\r'/%0D}
    printf '\n::error title=sbx-run::%s\n' "${text//$'\n'/%0A}" >&2
}

fail() {
    printf 'sbx-run: %s\n' "$@" >&2
    annotate "$(printf '%s\n' "$@")"
    exit 125
}

# Sets $value to the input of that name.
read_input() {
    local variable
    variable=INPUT_$(printf %s "$1" | tr 'a-z-' 'A-Z_')
    value=${!variable:-}
}

# Each input that is set becomes `--NAME VALUE`.
add_values() {
    local name
    for name; do
        read_input "$name"
        if [[ -n $value ]]; then options+=("--$name" "$value"); fi
    done
}

# Each line of each input becomes `--NAME LINE`.
add_lists() {
    local name line
    for name; do
        read_input "$name"
        while read -r line; do
            if [[ -n $line ]]; then options+=("--$name" "$line"); fi
        done <<<"$value"
    done
}

is_true() {
    read_input "$1"
    case $value in
    true) ;;
    false | '') return 1 ;;
    *) fail "the input $1 must be true or false" ;;
    esac
}

add_switches() {
    local name
    for name; do
        if is_true "$name"; then options+=("--$name"); fi
    done
}

# The input `args`, in words. xargs honours quotes and backslashes, and expands nothing.
add_free_arguments() {
    local word
    read_input args
    [[ $value == *[![:space:]]* ]] || return 0
    xargs true <<<"$value" || fail "the input args has a quote that is not closed"
    while IFS= read -r -d '' word; do
        options+=("$word")
    done < <(xargs printf '%s\0' <<<"$value")
}

# An input may hold a secret, and what we start has no use for them.
forget_inputs() {
    unset "${!INPUT_@}"
}

# A random delimiter keeps a value with a newline from setting another output.
set_output() {
    local delimiter=end_$RANDOM$RANDOM$RANDOM$RANDOM
    if [[ $2 == *$'\n'* ]]; then
        printf '%s<<%s\n%s\n%s\n' "$1" "$delimiter" "$2" "$delimiter"
    else
        printf '%s=%s\n' "$1" "$2"
    fi >>"$GITHUB_OUTPUT"
}
