#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/random.h"
#include "base/text.h"
#include "runner/host/host.h"
#include "runner/host/programs.h"
#include "runner/host/repair.h"

#define EXIT_NOT_FULL 1

static const ProtectionKind QUOTA_KINDS[] = {
    [QUOTA_MEMORY] = PROTECT_MEMORY, [QUOTA_CPU] = PROTECT_CPU, [QUOTA_PIDS] = PROTECT_PIDS};

typedef struct {
    const char *subject;
    const char *cause;
    const char *fix;
} Gap;

typedef struct {
    Plan plan;
    LIST(Gap) gaps;
} Diagnosis;

/* Asked from a folder such as "/", doctor is not asked about a checkout that holds the system. */
static StringList distrusted_but_for_system(Arena *arena, const Policy *policy)
{
    StringList folders = {0};
    list_each (folder, &policy->distrusted_folders)
        if (!path_is_within("/usr/bin", *folder))
            list_add(arena, &folders, *folder);
    return folders;
}

/* A requirement that is not met would refuse the plan, so it is judged afterwards. */
static const Settings *without_requirements(const Settings *settings)
{
    Settings *copy = settings_copy(settings);
    copy->values[KEY_REQUIRE] = (SettingList){0};
    return copy;
}

/* A run that asks for every quota and takes whatever the host has. */
static const Policy *trial_policy(Arena *arena, const Policy *policy)
{
    Policy *trial = arena_alloc(arena, sizeof *trial);
    *trial = *policy;
    trial->limits = (QuotaLimits){.memory_bytes = (uint64_t)1 << 30,
                                  .milli_cpus = 1000,
                                  .pids = 1024,
                                  .disk_bytes = (uint64_t)1 << 30};
    trial->timeout_ms = policy->timeout_ms ? policy->timeout_ms : 1;
    trial->distrusted_folders = distrusted_but_for_system(arena, policy);
    trial->settings = without_requirements(policy->settings);
    trial->workspace = WORKSPACE_AUTO;
    trial->weaker_nested = true;
    trial->fail_if_unavailable = false;
    return trial;
}

/* Subjects with one cause share a gap. */
static void add_gap(Arena *arena, Diagnosis *diagnosis, const char *subject, const Error *obstacle)
{
    const char *cause = text_printable(arena, obstacle->message);
    if (!cause[0])
        return;
    list_each (gap, &diagnosis->gaps)
        if (text_equal(gap->cause, cause)) {
            gap->subject = arena_format(arena, "%s, %s", gap->subject, subject);
            return;
        }
    list_add(arena, &diagnosis->gaps, (Gap){subject, cause, text_printable(arena, obstacle->fix)});
}

static void judge_programs(Arena *arena, const char *git, Diagnosis *diagnosis)
{
    Error fault = {0};
    if (!git_check(arena, git, &fault))
        add_gap(arena, diagnosis, "patch", &fault);
    StringList helpers = helper_names(arena);
    list_each (name, &helpers) {
        fault = (Error){0};
        if (!helper_check(arena, *name, &fault))
            add_gap(arena, diagnosis, *name, &fault);
    }
}

static bool make_and_remove_groups(Arena *arena, QuotaSpec spec, Error *error)
{
    const char *id = random_hex(arena, 12, error);
    if (!id)
        return false;
    spec.name = arena_format(arena, "doctor-%s", id);
    spec.limits.disk_bytes = 0;
    Quota *quota = quota_create(arena, &spec, error);
    return quota && quota_destroy(quota, error);
}

/* The probe only looks. systemd, a security module or a cap on cgroups may still refuse a run. */
static void judge_cgroups(Arena *arena, Diagnosis *diagnosis)
{
    Plan *plan = &diagnosis->plan;
    Error fault = {0};
    if (make_and_remove_groups(arena, plan->quota, &fault))
        return;
    if (!fault.fix[0])
        error_fix(&fault, "name a cgroup that this user may divide with --cgroup-parent");
    for (QuotaResource resource = 0; resource < QUOTA_RESOURCE_COUNT; resource++) {
        if (plan->quota.host.cgroup[resource] == QUOTA_BY_NOTHING)
            continue;
        plan->protections[QUOTA_KINDS[resource]] =
            (Protection){STATUS_OFF, NULL, "a run that asks for every quota is refused"};
        add_gap(arena, diagnosis, protection_name(QUOTA_KINDS[resource]), &fault);
    }
}

static bool diagnose(Arena *arena, const Policy *trial, Diagnosis *diagnosis, Error *error)
{
    HostFacts facts = host_probe(arena, trial, true);
    add_gap(arena, diagnosis, "jail", &facts.jail.obstacle);
    for (QuotaResource resource = 0; resource < QUOTA_RESOURCE_COUNT; resource++)
        if (facts.quota.cgroup[resource] == QUOTA_BY_NOTHING && !facts.quota.watchdog_is_best)
            add_gap(arena, diagnosis, protection_name(QUOTA_KINDS[resource]),
                    &facts.quota.obstacle[resource]);
    judge_programs(arena, facts.git, diagnosis);
    if (!facts.git)
        facts.git = "git"; /* The protections are worth telling all the same. */
    if (!plan_make(arena, trial, &facts, &diagnosis->plan, error))
        return false;
    judge_cgroups(arena, diagnosis);
    return true;
}

static void judge_requirements(Arena *arena, const Policy *policy, Diagnosis *diagnosis)
{
    list_each (required, &policy->settings->values[KEY_REQUIRE]) {
        ProtectionStatus status = diagnosis->plan.protections[required->number].status;
        Error unmet = {0};
        if (status == STATUS_ENFORCED)
            continue;
        error_set(&unmet, "%s requires it to be enforced, so a run is refused",
                  source_text(arena, &required->source));
        error_fix(&unmet, "close its gap if it has one, or do not require it");
        add_gap(arena, diagnosis, required->text, &unmet);
    }
}

/* What a run makes of a mode other than full. */
static const char *consequence(const Plan *plan)
{
    const Setting *weaker = settings_get(plan->policy->settings, KEY_WEAKER_NESTED);
    if (plan->host.jail.runs_no_job)
        return "No job runs here, with any option.";
    if (plan->mode == MODE_UNCONFINED && plan->policy->backend_forced)
        return "sandbox.enabled or --backend turns the sandbox off.";
    if (plan->mode == MODE_UNCONFINED)
        return "Even with --weaker-nested nothing here can confine a job. It runs only with "
               "failIfUnavailable: false.";
    if (weaker && !weaker->number && scope_is_managed(weaker->source.scope))
        return "A run that needs a weaker protection is refused: managed settings forbid "
               "--weaker-nested.";
    return "A run that needs a weaker protection is refused without --weaker-nested, which is "
           "meant for use inside a container or VM.";
}

static void write_text(const Diagnosis *diagnosis, Buffer *text)
{
    const Plan *plan = &diagnosis->plan;
    buffer_format(text, "mode: %s\nbackend: %s\nworkspace: %s\n\n", mode_name(plan->mode),
                  jail_backend_name(plan->jail.backend), workspace_kind_name(plan->workspace));
    for (ProtectionKind kind = 0; kind < PROTECT_COUNT; kind++) {
        const Protection *protection = &plan->protections[kind];
        buffer_format(text, "  %-11s %-9s %s\n", protection_name(kind),
                      protection_status_name(protection->status),
                      protection->by ? protection->by : "-");
        if (protection->note)
            buffer_format(text, "  %-21s (%s)\n", "", protection->note);
    }
    list_each (gap, &diagnosis->gaps) {
        buffer_format(text, "\n%s: %s\n", gap->subject, gap->cause);
        if (gap->fix[0])
            buffer_format(text, "  fix: %s\n", gap->fix);
    }
    if (plan->mode != MODE_FULL)
        buffer_format(text, "\n%s\n", consequence(plan));
}

static void write_json(const Diagnosis *diagnosis, Buffer *text)
{
    const Plan *plan = &diagnosis->plan;
    json_t *protections = json_object();
    json_t *gaps = json_array();
    for (ProtectionKind kind = 0; kind < PROTECT_COUNT; kind++) {
        const Protection *protection = &plan->protections[kind];
        json_object_set_new(protections, protection_name(kind),
                            json_pack("{s:s, s:s?, s:s?}", "status",
                                      protection_status_name(protection->status), "by",
                                      protection->by, "note", protection->note));
    }
    list_each (gap, &diagnosis->gaps)
        json_array_append_new(gaps, json_pack("{s:s, s:s, s:s}", "subject", gap->subject, "cause",
                                              gap->cause, "fix", gap->fix));
    json_t *report =
        json_pack("{s:s, s:s, s:s, s:o, s:o}", "mode", mode_name(plan->mode), "backend",
                  jail_backend_name(plan->jail.backend), "workspace",
                  workspace_kind_name(plan->workspace), "protections", protections, "gaps", gaps);
    AUTO_FREE char *dump = json_dumps(report, JSON_INDENT(2));
    json_decref(report);
    buffer_format(text, "%s\n", dump ? dump : "null");
}

/* The diagnosis that follows says what is still amiss, so a failure here ends nothing. */
static void repair(Arena *arena, const Policy *trial)
{
    Error error = {0};
    HostFacts facts = host_probe(arena, trial, true);
    if (!host_repair(arena, trial, &facts, &error))
        log_error(&error);
}

static int fail(const Error *error)
{
    log_error(error);
    return EXIT_OWN_FAULT;
}

int host_doctor(Arena *arena, const Policy *policy, bool json, bool fix)
{
    AUTO_BUFFER Buffer text = {0};
    Diagnosis diagnosis = {0};
    Error error = {0};
    const Policy *trial = trial_policy(arena, policy);
    if (fix)
        repair(arena, trial);
    if (!diagnose(arena, trial, &diagnosis, &error))
        return fail(&error);
    judge_requirements(arena, policy, &diagnosis);
    (json ? write_json : write_text)(&diagnosis, &text);
    if (!fd_write_all(STDOUT_FILENO, text.data, text.size, &error))
        return fail(&error);
    list_each (gap, &diagnosis.gaps)
        log_keep_cause(arena_format(arena, "%s: %s", gap->subject, gap->cause));
    return diagnosis.plan.mode == MODE_FULL && diagnosis.gaps.count == 0 ? 0 : EXIT_NOT_FULL;
}
