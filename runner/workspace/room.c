#include "runner/workspace/room.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"
#include "runner/files/tree_survey.h"
#include "runner/workspace/platform.h"

#define FEW_BYTES ((uint64_t)64 << 20)
#define FEW_INODES 2000
#define LARGEST_RESERVE ((uint64_t)64 << 20)
#define RESERVED_SHARE 8
#define COPIES_IN_SEALING 8 /* loose objects, packs, bundles and the patch, with some to spare */
#define MOST_NAMES_SEARCHED 200000

static uint64_t free_bytes(const struct statvfs *disk)
{
    return (uint64_t)disk->f_bavail * disk->f_frsize;
}

/* A file system with no fixed number of either reports a total of 0. */
bool room_is_short(const char *folder)
{
    struct statvfs disk;
    return statvfs(folder, &disk) == 0 && ((disk.f_blocks && free_bytes(&disk) < FEW_BYTES) ||
                                           (disk.f_files && disk.f_favail < FEW_INODES));
}

uint64_t room_for_patch(const char *folder)
{
    struct statvfs disk;
    return statvfs(folder, &disk) == 0 ? free_bytes(&disk) / COPIES_IN_SEALING : 0;
}

void room_reserve(const char *folder, const char *name)
{
    struct statvfs disk;
    struct rlimit largest_file; /* passing it would raise SIGXFSZ */
    AUTO_FD int at = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (at < 0 || fstatvfs(at, &disk) < 0 || getrlimit(RLIMIT_FSIZE, &largest_file) < 0)
        return;
    uint64_t size = free_bytes(&disk) / RESERVED_SHARE;
    size = size < LARGEST_RESERVE ? size : LARGEST_RESERVE;
    AUTO_FD int file = openat(at, name, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (file >= 0)
        file_allocate(file, size < largest_file.rlim_cur ? size : largest_file.rlim_cur);
}

typedef struct {
    Arena *arena;
    const char *path;
    uint64_t bytes;
} Largest;

static SurveyChoice note_if_larger(void *context, const SurveyEntry *entry)
{
    Largest *largest = context;
    struct stat status;
    if (survey_status(entry, &status) && S_ISREG(status.st_mode) &&
        (uint64_t)status.st_blocks * 512 > largest->bytes) {
        largest->path = arena_copy(largest->arena, entry->path);
        largest->bytes = (uint64_t)status.st_blocks * 512;
    }
    return SURVEY_ENTER;
}

void room_name_largest_file(Arena *arena, const char *folder, Error *error)
{
    struct statvfs disk;
    if (!room_is_short(folder) || statvfs(folder, &disk) < 0)
        return;
    Largest largest = {arena, .bytes = free_bytes(&disk)};
    survey_tree(folder, MOST_NAMES_SEARCHED, note_if_larger, &largest);
    if (largest.path)
        error_fix(error,
                  "make room on that disk, or remove the job's largest file if you do not need it: "
                  "%s (%s)",
                  text_shell_quote(arena, largest.path), size_text(largest.bytes).text);
}
