/* `sbx-run list` and `gc`. */
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "runner/results/folder.h"
#include "runner/results/last_result.h"
#include "runner/session/record.h"
#include "runner/session/recovery.h"
#include "runner/session/session.h"

/* A killed run's lock lasts until the last of its processes has gone, which takes a moment. */
#define PATIENCE_WITH_LOCKS_MS 2000

static UnitText whole_seconds_text(int64_t milliseconds)
{
    return duration_text(milliseconds > 0 ? (uint64_t)(milliseconds / 1000 * 1000) : 0);
}

static void print_table(Arena *arena, const SessionRecordList *records)
{
    int64_t now = clock_unix_ms();
    if (records->count)
        printf("%-14s%-10s%-10s%s\n", "SESSION", "AGE", "LEFT", "CHECKOUT");
    list_each (record, records) {
        UnitText left = whole_seconds_text(record->deadline_unix_ms - now);
        printf("%-14s%-10s%-10s%s\n", record->id,
               whole_seconds_text(now - record->started_unix_ms).text,
               record->deadline_unix_ms ? left.text : "-", text_printable(arena, record->checkout));
    }
}

static void print_json(Arena *arena, const SessionRecordList *records)
{
    json_t *all = json_array();
    list_each (record, records) {
        json_t *deadline =
            record->deadline_unix_ms ? json_integer(record->deadline_unix_ms / 1000) : json_null();
        json_array_append_new(all, json_pack("{s:s, s:s, s:I, s:o}", "id", record->id, "checkout",
                                             text_printable(arena, record->checkout), "started",
                                             (json_int_t)(record->started_unix_ms / 1000),
                                             "deadline", deadline));
    }
    json_dumpf(all, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(all);
}

int session_list(Arena *arena, const char *state_folder, bool json)
{
    SessionRecordList all = record_read_all(arena, state_folder);
    SessionRecordList live = {0};
    list_each (record, &all) {
        if (!record->ended && run_folder_is_live(record->run_folder))
            list_add(arena, &live, *record);
    }
    (json ? print_json : print_table)(arena, &live);
    return fflush(stdout) == 0 ? 0 : EXIT_OWN_FAULT;
}

/* So that a later `stop` tells where the results went. */
static bool close_record(Arena *arena, const char *state_folder, const char *id, const char *notice,
                         Error *error)
{
    SessionRecord record;
    if (!record_read(arena, state_folder, id, &record, error) || record.ended)
        return true;
    record.ended = true;
    record.closing = (Closing){.outcome = OUTCOME_ERROR, .exit_code = EXIT_OWN_FAULT};
    strings_add(arena, &record.closing.notices, "its supervisor was killed", notice);
    return record_write(arena, &record, error);
}

static bool pass_over(const char *path, int cause, Error *error)
{
    if (cause == EWOULDBLOCK)
        log_notice("run %s is still running, or still ending; if it was killed, run gc again",
                   path_name(path));
    errno = cause;
    return cause == EWOULDBLOCK || cause == ENOENT || cause == ENOTDIR ||
           error_errno(error, "cannot look into %s", path);
}

static bool collect_run(const char *state_folder, const char *path, int64_t deadline, Error *error)
{
    AUTO_ARENA Arena arena = {0};
    RunFolder *folder = run_folder_claim(&arena, path, deadline);
    const char *results = NULL;
    if (!folder)
        return pass_over(path, errno, error);
    if (!recovery_finish_run(&arena, folder, &results, error)) {
        error_wrap(error, "cannot recover run %s", path_name(path));
        if (!error->fix[0])
            error_fix(error, "run gc again once the cause is gone, or give up the work: remove %s",
                      path);
        return false;
    }
    const char *notice =
        results ? arena_format(&arena, "recovered run %s: results in %s", path_name(path), results)
                : arena_format(&arena, "removed run %s, which had no results", path_name(path));
    log_info("%s", notice);
    return close_record(&arena, state_folder, path_name(path), notice, error);
}

typedef struct {
    const char *path;
    const char *started_at;
    const char *checkout; /* or NULL */
} FoundRun;

static FoundRun found_run(Arena *arena, const char *path)
{
    FoundRun run = {.path = path};
    run.started_at = results_started_at(arena, path_join(arena, path, PART_STAGING), &run.checkout);
    return run;
}

static int compare_latest_first(const void *left, const void *right)
{
    return strcmp(((const FoundRun *)right)->started_at, ((const FoundRun *)left)->started_at);
}

/* Of the runs that share a --out, the first to be recovered gets it. */
static void sort_latest_first(Arena *arena, StringList *paths)
{
    FoundRun *runs = arena_alloc(arena, (paths->count + 1) * sizeof *runs);
    for (size_t i = 0; i < paths->count; i++)
        runs[i] = found_run(arena, paths->items[i]);
    qsort(runs, paths->count, sizeof *runs, compare_latest_first);
    for (size_t i = 0; i < paths->count; i++)
        paths->items[i] = runs[i].path;
}

bool session_check_last_result(Arena *arena, const char *state_folder, const char *checkout,
                               Error *error)
{
    StringList paths = {0};
    if (!run_folder_list(arena, state_folder, &paths, error))
        return false;
    sort_latest_first(arena, &paths);
    const char *last = last_result_started_at(arena, state_folder, checkout);
    list_each (path, &paths) {
        FoundRun run = found_run(arena, *path);
        if (!text_equal(run.checkout, checkout) || strcmp(run.started_at, last) <= 0)
            continue;
        bool is_live = run_folder_is_live(*path);
        error_set(error, "the latest run of %s, which started at %s, %s", checkout, run.started_at,
                  is_live ? "is still going" : "ended without leaving its result");
        return is_live ? error_fix(error, "wait for it to end, or name a result folder")
                       : error_fix(error,
                                   "recover its work with `sbx-run gc --state-dir %s`, or name a "
                                   "result folder",
                                   text_shell_quote(arena, state_folder));
    }
    return true;
}

static StringList names_in(Arena *arena, const char *folder)
{
    StringList names = {0};
    Error missing;
    return folder_list(arena, AT_FDCWD, folder, &names, &missing) ? names : (StringList){0};
}

/* These may hold the only copy of somebody's work, so only a folder that its owner has emptied
 * goes. While a run lives, an empty one may be about to be filled. */
static void tell_what_is_kept(Arena *arena, const char *state_folder)
{
    static const struct {
        const char *name, *holds;
    } kinds[] = {
        {STATE_RESULTS, "results"},
        {STATE_UNTOUCHED, "work that holds a secret"},
        {STATE_FROM_TMP, "files from /tmp that may not be the job's"},
    };
    StringList runs = {0};
    Error error;
    bool idle = run_folder_list(arena, state_folder, &runs, &error) && runs.count == 0;
    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++) {
        const char *folder = path_join(arena, state_folder, kinds[i].name);
        StringList names = names_in(arena, folder);
        size_t kept = 0;
        list_each (name, &names)
            kept += !idle || rmdir(path_join(arena, folder, *name)) < 0;
        if (kept > 0)
            log_info("%s has %zu folder%s with %s; remove what you no longer need", folder, kept,
                     kept == 1 ? "" : "s", kinds[i].holds);
    }
}

int session_gc(Arena *arena, const char *state_folder)
{
    Error error;
    StringList paths = {0};
    bool all_well = run_folder_list(arena, state_folder, &paths, &error);
    if (!all_well)
        log_error(&error);
    sort_latest_first(arena, &paths);
    int64_t deadline = clock_deadline(PATIENCE_WITH_LOCKS_MS);
    list_each (path, &paths) {
        if (!collect_run(state_folder, *path, deadline, &error)) {
            log_error(&error);
            all_well = false;
        }
    }
    record_prune(arena, state_folder);
    last_result_prune(state_folder);
    tell_what_is_kept(arena, state_folder);
    return all_well ? 0 : EXIT_OWN_FAULT;
}
