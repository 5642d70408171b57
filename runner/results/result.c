#include "runner/results/result.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "runner/results/report.h"

/* A result folder does not say which state folder its run used. */
#define GC_OF_THAT_RUN "`sbx-run gc`, with any --state-dir that the run had,"
#define FETCH_AGAIN "fetch the whole result folder again as the run wrote it, or repeat the run"

/* Release 0.1 left a secret in the patch, and said so only in a sentence: a warning, if the job
 * had failed anyway. */
static void convert_old_secrets(Arena *arena, const json_t *sentences, Changes *changes)
{
    for (size_t i = 0; i < json_array_size(sentences); i++)
        if (strstr(item_text(sentences, i), " holds the value of a secret"))
            strings_add_unique(arena, &changes->secrets, "a secret that the report does not name");
}

static bool read_facts(Arena *arena, Result *result, Error *error)
{
    const json_t *report = result->report;
    const json_t *changes = json_object_get(report, "changes");
    result->outcome = report_get_outcome(report);
    result->verify = report_get_step(json_object_get(report, "verify"));
    result->verification = report_get_verification(arena, report);
    result->settings_files = report_get_paths(arena, json_object_get(report, "settings_files"));
    result->files_changed = field_count(changes, "files");
    /* gc adds digests to the report that a run of release 0.1 left, but no tree. */
    result->sealed = json_object_get(report, "digests") &&
                     (!json_is_object(changes) || json_object_get(changes, "tree"));
    if (!json_is_object(changes))
        return true;
    Changes *typed = report_get_changes(arena, changes, error);
    if (typed && !result->sealed) {
        convert_old_secrets(arena, json_object_get(report, "rejections"), typed);
        convert_old_secrets(arena, json_object_get(report, "warnings"), typed);
    }
    result->changes = typed;
    return typed != NULL;
}

Result *result_open(Arena *arena, const char *path, Error *error)
{
    Result *result = arena_alloc(arena, sizeof *result);
    result->path = path;
    result->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (result->folder < 0)
        error_errno(error, "cannot open it");
    else
        result->report = report_load(result->folder, error);
    if (result->report && read_facts(arena, result, error))
        return result;
    if (error->code == ENOENT || error->code == ENOTDIR)
        error_fix(error,
                  "name a folder that --out wrote; " GC_OF_THAT_RUN " completes a killed run's");
    else if (!*error->fix)
        error_fix(error, FETCH_AGAIN);
    error_wrap(error, "the result folder %s", path);
    result_close(&result);
    return NULL;
}

void result_close(Result **result)
{
    if (!*result)
        return;
    fd_close(&(*result)->folder);
    json_decref((*result)->report);
    (*result)->report = NULL;
}

bool result_is_all_in_patch(const Result *result)
{
    const Changes *changes = result->changes;
    return changes && !file_exists(result->folder, RESULT_PREVIOUS_PATCH) &&
           changes->side_work.count + changes->submodules.count + changes->tree_only.count == 0;
}

/* What the report says of a file. Release 0.1 has no digests, and speaks only of the patch. */
typedef struct {
    enum {
        FILE_UNKNOWN,
        FILE_WRITTEN,
        FILE_NOT_WRITTEN,
    } state;
    const char *digest; /* or NULL */
    double size;        /* negative if it is not known */
} Expectation;

static Expectation expectation_of(const Result *result, const char *name)
{
    const json_t *digests = json_object_get(result->report, "digests");
    if (digests && json_object_get(digests, name))
        return (Expectation){FILE_WRITTEN, field_text(digests, name), -1};
    if (digests)
        return (Expectation){FILE_NOT_WRITTEN, NULL, -1};
    if (result->changes && text_equal(name, RESULT_PATCH))
        return (Expectation){
            result->outcome == OUTCOME_ERROR ? FILE_UNKNOWN : FILE_WRITTEN, NULL,
            field_figure(json_object_get(result->report, "changes"), "patch_bytes")};
    return (Expectation){FILE_UNKNOWN, NULL, -1};
}

static bool check_size(const char *name, uint64_t size, uint64_t limit, double expected,
                       Error *error)
{
    if (size > limit) {
        error_set(error, "%s is too large: it has %s, and the limit is %s", name,
                  size_text(size).text, size_text(limit).text);
        error->code = EFBIG;
        return error_fix(error, "have the job make a smaller change");
    }
    return expected < 0 || size == (uint64_t)expected ||
           error_set(error, "%s was cut or swapped: it has %" PRIu64 " bytes, not %" PRIu64, name,
                     size, (uint64_t)expected);
}

/* `content` may be NULL. The digest is that of the very bytes that the caller gets. */
static bool read_checked(const Result *result, const char *name, uint64_t limit, Buffer *content,
                         Error *error)
{
    Expectation expected = expectation_of(result, name);
    if (!file_exists(result->folder, name))
        return expected.state != FILE_WRITTEN ||
               error_set(error, "%s is missing, though the run wrote it", name);
    if (expected.state == FILE_NOT_WRITTEN)
        return error_set(error, "%s is not this run's: " RESULT_REPORT " does not list it", name);
    uint64_t size;
    AUTO_FD int fd = result_folder_open_file(result->folder, name, &size, error);
    if (fd < 0 || !check_size(name, size, limit, expected.size, error))
        return false;
    if (!content && !expected.digest)
        return true;
    Digest digest;
    if (!result_folder_read_file(fd, size, content, &digest, error))
        return error_wrap(error, "cannot read %s", name);
    return !expected.digest || text_equal(digest.hex, expected.digest) ||
           error_set(error, "%s was cut or swapped: its digest is not the one in " RESULT_REPORT,
                     name);
}

static bool refuse(const Result *result, Error *error)
{
    if (!*error->fix)
        error_fix(error, FETCH_AGAIN);
    return error_wrap(error, "the result folder %s", result->path);
}

bool result_read(const Result *result, const char *name, size_t limit, Buffer *content,
                 Error *error)
{
    if (!read_checked(result, name, limit, content, error))
        return refuse(result, error);
    if (!text_equal(name, RESULT_PATCH) || file_exists(result->folder, name))
        return true;
    error_set(error, "there is no " RESULT_PATCH ": the run made none");
    error_fix(error,
              "`sbx-run show` says why; " GC_OF_THAT_RUN " completes results that were cut short");
    return refuse(result, error);
}

bool result_check(const Result *result, Error *error)
{
    for (const char *const *name = RESULT_DIGESTED; *name; name++)
        if (!read_checked(result, *name, UINT64_MAX, NULL, error))
            return refuse(result, error);
    return true;
}
