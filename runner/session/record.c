#include "runner/session/record.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/wire.h"

#define LARGEST_RECORD ((size_t)16 << 20)
#define KEPT_FOR_SECONDS (7 * 24 * 3600)

static const char *records_folder(Arena *arena, const char *state_folder)
{
    return path_join(arena, state_folder, "sessions");
}

static const char *record_path(Arena *arena, const char *state_folder, const char *id)
{
    return path_join(arena, records_folder(arena, state_folder), id);
}

bool record_write(Arena *arena, const SessionRecord *record, Error *error)
{
    AUTO_BUFFER Buffer bytes = {0};
    wire_put_text(&bytes, record->state_folder);
    wire_put_text(&bytes, record->run_folder);
    wire_put_text(&bytes, record->checkout);
    wire_put_number(&bytes, (uint64_t)record->started_unix_ms);
    wire_put_number(&bytes, (uint64_t)record->deadline_unix_ms);
    wire_put_number(&bytes, record->ended);
    wire_put_number(&bytes, record->closing.outcome);
    wire_put_number(&bytes, (uint64_t)record->closing.exit_code);
    wire_put_strings(&bytes, &record->closing.warnings);
    wire_put_strings(&bytes, &record->closing.notices);
    wire_put_strings(&bytes, &record->closing.summary);

    const char *folder = records_folder(arena, record->state_folder);
    if (!folder_make(AT_FDCWD, folder, S_IRWXU, error))
        return false;
    AUTO_FD int at = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return file_replace(at, record->id, bytes.data, bytes.size, S_IRUSR | S_IWUSR, error);
}

bool record_link(Arena *arena, const SessionRecord *record, const char *from_state_folder,
                 Error *error)
{
    if (text_equal(from_state_folder, record->state_folder))
        return true;
    const char *link = record_path(arena, from_state_folder, record->id);
    return folder_make(AT_FDCWD, path_parent(arena, link), S_IRWXU, error) &&
           (symlink(record_path(arena, record->state_folder, record->id), link) == 0 ||
            error_errno(error, "cannot make %s", link));
}

static bool decode(Arena *arena, const Buffer *bytes, SessionRecord *record)
{
    WireReader reader = wire_reader(arena, bytes->data, bytes->size);
    record->state_folder = wire_get_text(&reader);
    record->run_folder = wire_get_text(&reader);
    record->checkout = wire_get_text(&reader);
    record->started_unix_ms = (int64_t)wire_get_number(&reader, INT64_MAX);
    record->deadline_unix_ms = (int64_t)wire_get_number(&reader, INT64_MAX);
    record->ended = wire_get_number(&reader, 1);
    record->closing.outcome = (Outcome)wire_get_number(&reader, OUTCOME_LAST);
    record->closing.exit_code = (int)wire_get_number(&reader, UINT8_MAX);
    record->closing.warnings = wire_get_strings(&reader);
    record->closing.notices = wire_get_strings(&reader);
    record->closing.summary = wire_get_strings(&reader);
    return wire_finished(&reader);
}

bool record_read(Arena *arena, const char *state_folder, const char *id, SessionRecord *record,
                 Error *error)
{
    AUTO_BUFFER Buffer bytes = {0};
    *record = (SessionRecord){.id = id};
    bool well_formed = *id && id[strspn(id, "0123456789abcdef")] == '\0';
    const char *path = record_path(arena, state_folder, id);
    if (well_formed && file_read(AT_FDCWD, path, LARGEST_RECORD, &bytes, error))
        return decode(arena, &bytes, record) || error_set(error, "%s is damaged", path);
    if (well_formed && error->code != ENOENT)
        return false;
    error_set(error, "there is no session '%s'", id);
    return error_fix(
        error,
        "see `sbx-run list --state-dir %s`, or begin one: export SBX_SESSION=$(sbx-run start)",
        text_shell_quote(arena, state_folder));
}

static StringList record_names(Arena *arena, const char *state_folder)
{
    Error none_yet;
    StringList names = {0};
    bool listed =
        folder_list(arena, AT_FDCWD, records_folder(arena, state_folder), &names, &none_yet);
    return listed ? names : (StringList){0};
}

static int compare_starts(const void *left, const void *right)
{
    int64_t one = ((const SessionRecord *)left)->started_unix_ms;
    int64_t other = ((const SessionRecord *)right)->started_unix_ms;
    return (one > other) - (one < other);
}

SessionRecordList record_read_all(Arena *arena, const char *state_folder)
{
    SessionRecordList records = {0};
    StringList names = record_names(arena, state_folder);
    list_each (name, &names) {
        Error not_a_record;
        SessionRecord record;
        if (record_read(arena, state_folder, *name, &record, &not_a_record))
            list_add(arena, &records, record);
    }
    if (records.count)
        qsort(records.items, records.count, sizeof *records.items, compare_starts);
    return records;
}

static bool is_stale(Arena *arena, const char *state_folder, const char *name)
{
    struct stat status;
    if (stat(record_path(arena, state_folder, name), &status) < 0)
        return errno == ENOENT;
    Error error;
    SessionRecord record;
    return clock_unix_ms() / 1000 - status.st_mtime > KEPT_FOR_SECONDS &&
           (!record_read(arena, state_folder, name, &record, &error) ||
            !file_exists(AT_FDCWD, record.run_folder));
}

void record_prune(Arena *arena, const char *state_folder)
{
    StringList names = record_names(arena, state_folder);
    list_each (name, &names) {
        if (is_stale(arena, state_folder, *name))
            unlink(record_path(arena, state_folder, *name));
    }
}
