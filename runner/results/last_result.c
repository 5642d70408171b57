#include "runner/results/last_result.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/wire.h"
#include "runner/results/folder.h"
#include "runner/results/report.h"

#define PREFIX "last-"
#define LARGEST_NOTE ((size_t)64 << 10)

typedef struct {
    const char *checkout, *folder, *id;
    const char *started_at; /* sorts as the time does */
} Note;

static const char *name_for(Arena *arena, const char *checkout)
{
    return arena_format(arena, PREFIX "%.32s",
                        digest_of(DIGEST_SHA256, checkout, strlen(checkout)).hex);
}

static bool read_note(Arena *arena, const char *path, Note *note, Error *error)
{
    AUTO_BUFFER Buffer bytes = {0};
    if (!file_read(AT_FDCWD, path, LARGEST_NOTE, &bytes, error))
        return false;
    WireReader reader = wire_reader(arena, buffer_text(&bytes), bytes.size);
    note->checkout = wire_get_text(&reader);
    note->folder = wire_get_text(&reader);
    note->id = wire_get_text(&reader);
    note->started_at = wire_get_text(&reader);
    return wire_finished(&reader) || error_set(error, "%s is damaged", path);
}

/* A note from the future is one from before the clock was set back. */
static bool is_later(const Note *note, const json_t *report)
{
    json_auto_t *now = value_of_time(clock_unix_ms());
    return strcmp(note->started_at, field_text(report, "started_at")) > 0 && json_is_string(now) &&
           strcmp(note->started_at, json_string_value(now)) <= 0;
}

void last_result_note(const char *state_folder, const char *checkout, const char *folder,
                      const json_t *report)
{
    if (path_is_within(checkout, state_folder)) /* of --source, and gone with the run */
        return;
    AUTO_ARENA Arena arena = {0};
    const char *name = name_for(&arena, checkout);
    Note noted;
    Error error;
    if (read_note(&arena, path_join(&arena, state_folder, name), &noted, &error) &&
        is_later(&noted, report))
        return;
    AUTO_BUFFER Buffer bytes = {0};
    wire_put_text(&bytes, checkout);
    wire_put_text(&bytes, folder);
    wire_put_text(&bytes, field_text(report, "id"));
    wire_put_text(&bytes, field_text(report, "started_at"));
    AUTO_FD int at = open(state_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (file_replace(at, name, bytes.data, bytes.size, 0600, &error))
        return;
    log_debug("%s", error.message);
    (void)unlinkat(at, name, 0); /* an older result must not pass for the last */
}

static bool check_folder(Arena *arena, const char *state_folder, const Note *note, Error *error)
{
    AUTO_FD int folder = open(note->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 && errno != ENOENT && errno != ENOTDIR)
        return error_errno(error, "cannot open the last result, %s", note->folder);
    if (folder < 0 || !file_exists(folder, RESULT_REPORT)) {
        error_set(error, "the last result of %s is gone from %s", note->checkout, note->folder);
        return error_fix(
            error,
            "name the folder that it is in now; if another run has taken its "
            "place, wait for that, or, if it was killed, run `sbx-run gc --state-dir %s`",
            text_shell_quote(arena, state_folder));
    }
    json_auto_t *report = report_load(folder, error);
    if (!report)
        return error_wrap(error, "the last result, %s", note->folder);
    if (text_equal(field_text(report, "id"), note->id))
        return true;
    error_set(error, "the last result of %s is gone: %s holds another run's now", note->checkout,
              note->folder);
    return error_fix(error, "name a result folder");
}

const char *last_result_find(Arena *arena, const char *state_folder, const char *checkout,
                             Error *error)
{
    Note note;
    if (!read_note(arena, path_join(arena, state_folder, name_for(arena, checkout)), &note,
                   error)) {
        if (error->code == ENOENT)
            error_set(error, "no run of %s has left a result", checkout);
        error_fix(error, "name a result folder, or give the -C or --state-dir that the run had");
        return NULL;
    }
    if (!check_folder(arena, state_folder, &note, error))
        return NULL;
    log_info("the last result is %s, of the run that started at %s", note.folder, note.started_at);
    return note.folder;
}

const char *last_result_started_at(Arena *arena, const char *state_folder, const char *checkout)
{
    Note note;
    Error none;
    const char *path = path_join(arena, state_folder, name_for(arena, checkout));
    return read_note(arena, path, &note, &none) ? note.started_at : "";
}

void last_result_prune(const char *state_folder)
{
    AUTO_ARENA Arena arena = {0};
    StringList names = {0};
    Error error;
    if (!folder_list(&arena, AT_FDCWD, state_folder, &names, &error))
        return;
    list_each (name, &names) {
        const char *path = path_join(&arena, state_folder, *name);
        Note note;
        if (text_starts_with(*name, PREFIX) && read_note(&arena, path, &note, &error) &&
            !file_exists(AT_FDCWD, note.checkout))
            (void)unlink(path);
    }
}
