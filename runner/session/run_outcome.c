/* Whether a run is accepted, and the delivery of its results. */
#include "base/clock.h"
#include "base/text.h"
#include "runner/session/run_parts.h"
#include "runner/workspace/room.h"

static const char *refused_traffic(const Run *run, const HostTraffic *denied)
{
    const NetworkRules *rules = &run->plan.network.rules;
    HostDecision decision = network_judge_host(rules, denied->host, denied->port).decision;
    if (denied->reason && (decision == HOST_ALLOWED || decision == HOST_ALLOWED_BY_URL))
        return arena_format(run->arena, "a request to %s (%s)", denied->host, denied->reason);
    return arena_format(run->arena, "the host %s", denied->host);
}

const char *run_first_refusal(const Run *run)
{
    const RunReport *report = &run->report;
    if (report->traffic.denied.count)
        return refused_traffic(run, report->traffic.denied.items);
    if (report->quarantined.count)
        return arena_format(run->arena, "a write to %s", report->quarantined.items[0]);
    return run->denied_commands ? "a command" : NULL;
}

void run_judge(Run *run)
{
    RunReport *report = &run->report;
    if (!run_is_going_well(run)) {
        strings_extend(run->arena, &report->warnings, &run->changes.violations);
        return;
    }
    strings_extend(run->arena, &report->rejections, &run->changes.violations);
    const char *refusal = run_first_refusal(run);
    if (run->policy->fail_on_denied && refusal)
        list_add(run->arena, &report->rejections,
                 arena_format(run->arena, "%s was refused (--fail-on denied)", refusal));
    if (run->policy->fail_on_no_change && report->changes && report->changes->files.count == 0)
        strings_add(run->arena, &report->rejections, "nothing changed (--fail-on no-change)");
    if (report->rejections.count)
        run->ending = (Ending){OUTCOME_REJECTED, EXIT_REJECTED, report->rejections.items[0], NULL};
}

Closing run_deliver(Run *run)
{
    Arena *arena = run->arena;
    RunReport *report = &run->report;
    report->outcome = run->ending.outcome;
    report->exit_code = run->ending.exit_code;
    report->cause = run->ending.cause;
    report->fix = run->ending.fix;
    report->wall_ms = (uint64_t)(clock_monotonic_ms() - run->started_ms);
    StringList warnings = {0}; /* each attempt may have given the same */
    list_each (warning, &report->warnings)
        if (report->attempts.count < 2 || !strings_contain(&warnings, *warning))
            list_add(arena, &warnings, *warning);
    report->warnings = warnings;
    Closing closing = closing_of_report(arena, report);
    if (!run->results)
        return closing;

    Error error;
    StringList lines = {0};
    if (!results_finish(run->results, report, &lines, &error)) {
        closing_add_error(arena, &closing, &error);
        run->must_keep_folder = report->confined;
    } else if (report->confined) {
        strings_add(arena, &closing.summary, run->hint);
        strings_extend(arena, &closing.summary, &lines);
    }
    if (run->must_keep_folder)
        list_add(arena, &closing.notices,
                 arena_format(arena,
                              "the job's work is kept; once the cause is gone, recover it "
                              "with: sbx-run gc --state-dir %s",
                              text_shell_quote(arena, run->policy->state_folder)));
    const char *written =
        run->must_keep_folder && run->workspace ? workspace_written_folder(run->workspace) : NULL;
    if (written && room_is_short(written))
        list_add(
            arena, &closing.notices,
            arena_format(arena, "to make room, remove the job's build output from %s", written));
    return closing;
}
