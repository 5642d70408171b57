/* The result folder. Files grow in a staging folder of the run and are delivered at the end. */
#pragma once

#include "meter/usage.h"
#include "runner/patch/patch.h"

typedef enum {
    OUTCOME_SUCCEEDED,
    OUTCOME_FAILED,
    OUTCOME_REJECTED,
    OUTCOME_TIMED_OUT,
    OUTCOME_ERROR,
    OUTCOME_DENIED,
    OUTCOME_OUT_OF_MEMORY,
    OUTCOME_OUT_OF_DISK,
    OUTCOME_CANCELLED,
    OUTCOME_OUT_OF_BUDGET,
} Outcome;

/* The state folder stores the number, so a new outcome comes last. */
#define OUTCOME_LAST OUTCOME_OUT_OF_BUDGET

const char *outcome_name(Outcome outcome);

/* Of --setup or --verify. */
typedef struct {
    bool ran;
    Outcome outcome;
    int exit_code;
    uint64_t wall_ms;
    const char *log_end; /* if it failed, as log_end() gives it; else NULL */
} StepResult;

typedef struct {
    const char *command;
    uint64_t pid, parent; /* as the host numbers them */
    const char *state;
    uint64_t cpu_microseconds, resident_bytes;
} LiveProcess;

/* The job's processes at one moment. */
typedef struct {
    bool taken;
    uint64_t count, resident_bytes; /* of all */
    LIST(LiveProcess) listed;       /* the first of them, parents before their children */
} Census;

/* What one stage used. */
typedef struct {
    const char *kind; /* "setup", "job", "setup_again", "verify" or "verify_unpatched" */
    Outcome outcome;
    int exit_code;
    int64_t started_unix_ms;
    uint64_t wall_ms;
    QuotaUsage usage;
    const ModelTraffic *model;
    Census at_deadline;
} StageRecord;

/* What --verify ran and saw, which is what its pass is worth. Paths are relative to the checkout.
 */
typedef struct {
    const char *command;
    StepResult setup_again;      /* of --setup on the patched tree, if that ran */
    bool setup_over_first;       /* that ran on top of the files that the first set-up made */
    StringList untracked_needed; /* the caller's untracked files, if it passed only with them */
    StringList edits_seen;       /* tracked files that it saw with the caller's uncommitted edits */
    StringList stale_packages;  /* installed before the run, for manifests that the patch changes */
    uint64_t outside_sparse;    /* tracked files that a sparse checkout left out */
    StringList hidden;          /* tracked files that a rule hid from it */
    const char *survey_failure; /* why nobody knows what it saw of the caller's, or NULL */
} Verification;

/* Whether --verify passed, and on nothing that a branch with the sealed tree would lack. */
bool verified_for_branch(const StepResult *verify, const Verification *verification);

typedef struct {
    Outcome outcome;
    int exit_code;
    const char *cause; /* or NULL */
    StringList rejections;
    uint64_t wall_ms; /* with its verification */
    StepResult verify;
    uint64_t files; /* changed by then */
} Attempt;

typedef struct {
    const Policy *policy;
    const Plan *plan; /* NULL if the run failed before it had one */
    bool confined;    /* the plan was applied; else no protection is claimed */
    Outcome outcome;
    int exit_code;
    const char *cause; /* one sentence on why the run ended so, or NULL */
    const char *fix;   /* or NULL */
    uint64_t wall_ms;
    QuotaUsage usage;
    NetworkTraffic traffic;
    ModelTraffic model;
    const Changes *changes; /* NULL if no patch was made */
    StepResult setup, verify;
    StepResult unpatched;      /* --verify without the patch, after its first failure */
    LIST(Attempt) attempts;    /* the rest of the report is of the last */
    const char *resumed_id;    /* of the run of --resume, once its work is in the workspace */
    Verification verification; /* reported only if `verify` ran, or set-up ran again */
    StringList rejections;
    StringList unsandboxed; /* commands that ran outside the jail */
    StringList quarantined; /* by workspace_quarantine(), into "quarantine" in staging */
    StringList warnings;    /* beyond the plan's and the patch's */
} RunReport;

typedef struct {
    const char *command;
    const char *verdict; /* "allowed", "approved", "denied", "excluded" or "unsandboxed" */
    const char *reason;  /* or NULL */
    int exit_code;
    int64_t started_unix_ms;
    uint64_t wall_ms;
} CommandRecord;

typedef enum {
    LOG_OF_JOB,
    LOG_OF_SETUP,
    LOG_OF_VERIFY,
    LOG_OF_UNPATCHED,
} OutputLog;

typedef struct Results Results;

/* Opens --out and clears older results from it. Those of --resume stay until a result that has
 * their work is delivered; any other goes to `fallback`, as without --out do results that are worth
 * keeping. That does not exist yet, and its last part is the run's id. `staging` is an empty
 * folder. NULL on failure. */
Results *results_open(Arena *arena, const Policy *policy, const char *staging, const char *fallback,
                      Error *error);

/* Before the job: notes in `staging` what results_recover() needs. */
MUST_CHECK bool results_begin(Results *results, const Plan *plan, Error *error);

/* What is kept out of the results and our messages: the caller's secrets, those learned since, and
 * the spellings that our own pty and proxy give them. */
void results_learn_secrets(Results *results, const KnownSecretList *secrets);
const KnownSecretList *results_secrets(const Results *results);

/* These are bounded in size. The output must come redacted; the others strip known secrets.
 * A log that could not be written whole costs a warning, not the patch. */
void results_log_output(Results *results, OutputLog log, const void *bytes, size_t size);
void results_log_network(Results *results, const NetworkDecision *decision);
void results_log_command(Results *results, const CommandRecord *record);
void results_log_model(Results *results, const ModelEvent *event);

/* Adds to the report's `stages`, for results_recover() too. */
void results_log_stage(Results *results, const StageRecord *record);

/* The run's sums so far, for results_recover(). Call it whenever they change. */
void results_note_usage(Results *results, const ModelTraffic *traffic);

/* Likewise the attempts and what was resumed. */
void results_note_attempts(Results *results, const RunReport *run);

/* Marks in the timeline where one of several attempts begins. */
void results_log_attempt(Results *results, size_t number);

/* Takes the sealed change out of the staging folder, for the job to go on. With `keep`, a run that
 * does not succeed delivers its patch and commits beside its own. */
MUST_CHECK bool results_set_change_aside(Results *results, bool keep, Error *error);

/* Delivers every file, report.json last; call it once. After a failure the folder holds the report
 * of an `error` if there was room for one, and `staging` still serves for recovery. `summary` gets
 * the closing lines, for log_info(). */
MUST_CHECK bool results_finish(Results *results, const RunReport *run, StringList *summary,
                               Error *error);

/* All of the above for a run that ends before it has a session, because of `cause`, or of `signal`
 * if that is not 0. Does nothing without --out. `staging` is an empty folder of the run. */
MUST_CHECK bool results_of_failed_start(Arena *arena, const Policy *policy, const char *staging,
                                        const Error *cause, int signal, Error *error);

/* Whether the run got as far as results_begin(). If not, it has nothing to recover. */
bool results_recoverable(const char *staging);

/* When that run started, as a text that sorts as the time does; "" if it is not known.
 * Its checkout is then NULL. */
const char *results_started_at(Arena *arena, const char *staging, const char **checkout);

/* Delivers a killed run's results as an `error`, and names the folder: the fallback if --out cannot
 * take them or holds a later run's by now. `changes` may be NULL. */
MUST_CHECK bool results_recover(Arena *arena, const char *staging, const Changes *changes,
                                const KnownSecretList *secrets, const char **folder, Error *error);
