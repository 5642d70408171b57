#include "runner/results/earlier.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "runner/results/folder.h"
#include "runner/results/quarantine.h"
#include "runner/results/report.h"

#define LONGEST_ID 32

/* A run writes its report last, so such a file is somebody else's, or was edited. */
static bool has_later_file(int folder, const StringList *names)
{
    struct stat report, other;
    if (fstatat(folder, RESULT_REPORT, &report, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    list_each (name, names)
        if (fstatat(folder, *name, &other, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(other.st_mode) &&
            other.st_mtime > report.st_mtime)
            return true;
    return false;
}

/* Where that run would have put it without --out, if the id is one and the place is free. */
static const char *make_new_place(Arena *arena, const char *state_folder, const char *id,
                                  Error *error)
{
    const char *results = path_join(arena, state_folder, STATE_RESULTS);
    if (!folder_make(AT_FDCWD, results, 0777, error))
        return NULL;
    bool is_id = *id && strlen(id) <= LONGEST_ID && !id[strspn(id, "0123456789abcdef")];
    char *place = path_join(arena, results, id);
    if ((is_id && mkdir(place, 0777) == 0) ||
        mkdtemp(place = path_join(arena, results, "moved-XXXXXX")))
        return place;
    error_errno(error, "cannot make a folder in %s", results);
    return NULL;
}

static bool copy_entry(int from, int to, const char *name, Error *error)
{
    struct stat status;
    if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return error_errno(error, "cannot look at %s", name);
    if (S_ISDIR(status.st_mode) && text_equal(name, RESULT_QUARANTINE))
        return renameat(from, name, to, name) == 0 ||
               result_folder_take_quarantine(to, from, &(KnownSecretList){0}, error);
    return !S_ISREG(status.st_mode) || result_folder_take(to, from, name, error);
}

/* The report comes first in `names`, and is copied last. */
static bool copy_result(int from, const StringList *names, const char *place, Error *error)
{
    AUTO_FD int to = open(place, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (to < 0)
        return error_errno(error, "cannot open %s", place);
    for (size_t i = names->count; i-- > 0;)
        if (!copy_entry(from, to, names->items[i], error))
            return false;
    return result_folder_sync(to, error);
}

static bool refuse_foreign(Arena *arena, const StringList *names, Error *error)
{
    error_set(error, "it has %s, which a run would replace, but no report of sbx-run",
              strings_join(arena, names, ", "));
    return error_fix(error, "name another folder with --out, or move %s away",
                     names->count == 1 ? "that file" : "those files");
}

static const char *reason_to_keep(int folder, bool unapplied)
{
    if (!unapplied)
        return "a result that was changed after its run";
    return result_folder_is_patch_taken(folder)
               ? "a result whose patch was applied or published, but which has work outside the "
                 "patch too"
               : "a result that sbx-run has not applied or published";
}

bool earlier_result_make_way(Arena *arena, int folder, const char *path, const char *state_folder,
                             Error *error)
{
    StringList names = result_folder_contents(arena, folder);
    Error not_ours;
    json_auto_t *report = names.count > 0 ? report_load(folder, &not_ours) : NULL;
    if (names.count > 0 && !report && !result_folder_is_unfinished(folder))
        return refuse_foreign(arena, &names, error);
    bool unapplied = report && result_folder_holds_work(folder) && !result_folder_is_taken(folder);
    if (!unapplied && !(report && has_later_file(folder, &names)))
        return result_folder_clear(folder, error);

    const char *place = make_new_place(arena, state_folder, field_text(report, "id"), error);
    if (!place || !copy_result(folder, &names, place, error)) {
        error_wrap(error, "cannot move its earlier result to the state folder");
        return error_fix(error, "name another folder with --out, or remove that result");
    }
    log_notice("%s held %s; it is now in %s", path, reason_to_keep(folder, unapplied), place);
    return result_folder_clear(folder, error);
}
