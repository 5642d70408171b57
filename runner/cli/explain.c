/* `sbx-run explain`: makes the plan as a run would, and prints it or one verdict. */
#include <stdlib.h>

#include "base/path.h"
#include "base/text.h"
#include "runner/cli/commands.h"
#include "runner/cli/explanation.h"
#include "runner/cli/explanation_home.h"
#include "runner/cli/explanation_seatbelt.h"
#include "runner/cli/request.h"
#include "runner/host/host.h"
#include "runner/plan/verdict.h"
#include "runner/workspace/host_tmp.h"
#include "runner/workspace/preview.h"

static size_t count_questions(const Arguments *arguments)
{
    const StringList *fields = arguments->fields;
    return fields[FIELD_READ].count + fields[FIELD_WRITE].count + fields[FIELD_HOST].count +
           fields[FIELD_SCRIPT].count;
}

/* As the job would spell it: from the directory that it starts in. */
static const char *job_path(Arena *arena, const Policy *policy, const char *text)
{
    if (text_equal(text, "~") || text_starts_with(text, "~/"))
        return arena_format(arena, "%s%s", policy->home, text + 1);
    return text[0] == '/' ? text : path_join(arena, policy->start_folder, text);
}

/* A shell expands "~" before we see it, so a path in the home is answered in both meanings. */
static bool answer_on_path(Arena *arena, const Plan *plan, const char *text, bool writes,
                           Verdict *verdict, Error *error)
{
    const char *path = job_path(arena, plan->policy, text);
    *verdict = (writes ? verdict_on_write : verdict_on_read)(arena, plan, path);
    if (!verdict->allowed && path_is_within(path_resolve(arena, "/", path), HOST_TMP) &&
        host_tmp_can_be_taken(arena, plan))
        *verdict = (Verdict){true, verdict->subject,
                             writes ? "writes succeed and vanish" : "it starts empty",
                             "a one-shot run gets /tmp while that is empty and unused, as now"};
    const char *in_home = path_relative(path_normalize(arena, "/", path), plan->policy->home);
    bool has_tilde = text_equal(text, "~") || text_starts_with(text, "~/");
    if (plan->mode == MODE_UNCONFINED || plan->files->mounts || !in_home ||
        (!has_tilde && (verdict->allowed || *text != '/')))
        return true;
    Verdict moved = {0};
    if (!verdict_in_moved_home(arena, plan, in_home, writes, &moved, error))
        return false;
    if (has_tilde)
        *verdict = moved;
    else if (moved.allowed)
        verdict->effect = arena_format(arena, "%s by this path; as the job's %s, %s",
                                       verdict->effect, moved.subject, moved.effect);
    return true;
}

static bool answer(Arena *arena, const Arguments *arguments, const Plan *plan, Verdict *verdict,
                   Error *error)
{
    const char *to_read = arguments_field(arguments, FIELD_READ);
    const char *to_write = arguments_field(arguments, FIELD_WRITE);
    const char *host = arguments_field(arguments, FIELD_HOST);
    if (host)
        return verdict_on_host(arena, plan, host, verdict, error) || error_wrap(error, "--host");
    if (to_read || to_write)
        return answer_on_path(arena, plan, to_read ? to_read : to_write, !to_read, verdict, error);
    *verdict = verdict_on_command(arena, plan, &plan->policy->command);
    return true;
}

/* Takes over the document. */
static void write_json(json_t *document, Buffer *out)
{
    AUTO_FREE char *text = json_dumps(document, JSON_INDENT(2));
    buffer_format(out, "%s\n", text ? text : "null");
    json_decref(document);
}

static int print_verdict(Arena *arena, const Arguments *arguments, const Plan *plan, Error *error)
{
    Verdict verdict = {0};
    if (!answer(arena, arguments, plan, &verdict, error))
        return -1;
    const char *subject = text_printable(arena, verdict.subject);
    const char *rule = text_printable(arena, verdict.rule);
    AUTO_BUFFER Buffer out = {0};
    if (arguments_field(arguments, FIELD_JSON))
        write_json(json_pack("{s:b, s:s, s:s, s:s}", "allowed", verdict.allowed, "subject", subject,
                             "effect", verdict.effect, "rule", rule),
                   &out);
    else
        buffer_format(&out, "%s: %s: %s\nrule: %s\n", verdict.allowed ? "allowed" : "denied",
                      subject, verdict.effect, rule);
    return command_print(&out, verdict.allowed ? 0 : 1, error);
}

static int print_plan(Arena *arena, const Arguments *arguments, const Plan *plan,
                      const Error *refusal, Error *error)
{
    AUTO_BUFFER Buffer out = {0};
    json_t *explanation = explanation_make(arena, plan, refusal);
    if (!explanation_add_seatbelt(arena, plan, explanation, error)) {
        json_decref(explanation);
        return -1;
    }
    if (arguments_field(arguments, FIELD_JSON))
        write_json(json_incref(explanation), &out);
    else
        explanation_write_text(arena, explanation, &out);
    json_decref(explanation);
    return command_print(&out, 0, error);
}

static HostFacts without_obstacles(HostFacts host)
{
    if (!host.jail.seatbelt) {
        host.jail.bwrap = "bwrap";
        host.jail.namespaces = host.jail.private_proc = true;
    }
    for (size_t i = 0; i < QUOTA_RESOURCE_COUNT && !host.quota.watchdog_is_best; i++)
        host.quota.cgroup[i] = QUOTA_BY_CGROUP_V2;
    return host;
}

/* Sets `refusal` if the back end could not give the plan's view of the files. */
static void try_views(Arena *arena, const Plan *plan, Error *refusal)
{
    JailSpec jail = plan->jail;
    Error error = {0};
    if (!preview_views(arena, plan, &jail.views, &error) || !jail_check_views(arena, &jail, &error))
        *refusal = error;
}

/* What a Mac would apply can be seen on any system. Where this host would refuse the run, the
 * rules are those of a host that could run it, and `refusal` says why this one cannot. */
static bool make_plan(Arena *arena, const Policy *policy, bool thorough, Plan *plan, Error *refusal)
{
    const HostFacts mac = {.jail.seatbelt = true, .quota.watchdog_is_best = true};
    bool for_mac = policy->backend_forced && policy->backend == JAIL_SEATBELT;
    const HostFacts host = for_mac ? mac : host_probe(arena, policy, thorough);
    if (plan_make(arena, policy, &host, plan, refusal)) {
        try_views(arena, plan, refusal);
        return true;
    }
    const HostFacts capable = without_obstacles(host);
    Error again = {0};
    return plan_make(arena, policy, &capable, plan, &again);
}

static int explain(Arena *arena, const Arguments *arguments, const Policy *policy, Error *error)
{
    Plan plan = {0};
    Error refusal = {0};
    /* A verdict depends on the host only if the run may choose a weaker back end. */
    bool thorough =
        count_questions(arguments) == 0 || policy->weaker_nested || !policy->fail_if_unavailable;
    if (!make_plan(arena, policy, thorough, &plan, &refusal)) {
        *error = refusal;
        return -1;
    }
    if (*refusal.message)
        strings_add(arena, &plan.warnings,
                    arena_format(arena, "a run would exit %d here: %s; fix: %s", EXIT_OWN_FAULT,
                                 refusal.message, refusal.fix));
    list_each (warning, &plan.warnings)
        log_warning("%s", *warning);
    if (count_questions(arguments) > 0)
        return print_verdict(arena, arguments, &plan, error);
    return print_plan(arena, arguments, &plan, *refusal.message ? &refusal : NULL, error);
}

int command_explain(Arena *arena, const Arguments *arguments, Error *error)
{
    if (count_questions(arguments) > 1) {
        error_set(error,
                  "explain answers one question: give one of --read, --write, --host and -c");
        return -1;
    }
    Request request = {0};
    int status = -1;
    if (request_resolve(arena, arguments, &request, error))
        status = explain(arena, arguments, &request.policy, error);
    request_discard(&request);
    return status;
}
