/* The files of the system's settings that other users may not read. The job has its caller's user
 * and groups, and even without capabilities, root owns most of them. */
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "runner/files/planner.h"
#include "runner/files/tree_survey.h"

/* Large, and public on every system. */
static bool is_public_folder(const char *path)
{
    static const char *const names[] = {
        "/etc/alternatives", "/etc/ssl/certs",  "/etc/ca-certificates", "/etc/fonts",
        "/etc/X11",          "/etc/apparmor.d", "/etc/pam.d",           "/etc/init.d",
    };
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        if (text_equal(path, names[i]))
            return true;
    }
    return text_starts_with(path, "/etc/rc") && text_ends_with(path, ".d");
}

static SurveyChoice note_private(void *context, const SurveyEntry *entry)
{
    PrivateFiles *files = context;
    struct stat status;
    if (entry->type == DT_DIR && is_public_folder(entry->path))
        return SURVEY_PASS;
    if (entry->type == DT_LNK || !survey_status(entry, &status) || (status.st_mode & S_IROTH))
        return SURVEY_ENTER;
    if (S_ISDIR(status.st_mode) && (status.st_mode & S_IXOTH))
        return SURVEY_ENTER;
    if (status.st_size > 0 &&
        (status.st_uid == geteuid() || faccessat(entry->folder, entry->name, R_OK, 0) == 0))
        strings_add(&files->arena, &files->paths, arena_copy(&files->arena, entry->path));
    return SURVEY_PASS;
}

/* What the caller cannot list is passed over, and the job cannot list it either. */
static void search(void *context)
{
    PrivateFiles *files = context;
    static const char *const tops[] = {"/etc", "/usr/local/etc"};
    for (size_t i = 0; i < ARRAY_COUNT(tops) && !files->failed; i++)
        files->failed = !survey_all_readable(path_resolve(&files->arena, "/", tops[i]),
                                             note_private, files, &files->error);
}

void private_files_search(PrivateFiles *files)
{
    task_start(&files->task, search, files);
}

bool claim_private_files(Planner *planner, PrivateFiles *files, Error *error)
{
    task_finish(&files->task);
    list_each (path, &files->paths)
        list_add(planner->arena, &planner->claims,
                 (Claim){.path = arena_copy(planner->arena, *path),
                         .kind = CLAIM_CREDENTIAL,
                         .rank = RANK_CHECKOUT, /* a guess, which yields to any other claim */
                         .origin = "a file of the system that other users may not read"});
    arena_free(&files->arena);
    if (!files->failed)
        return true;
    *error = files->error;
    error_wrap(error, "cannot hide the system's private files");
    return error_fix(error, "raise the limit on open files or memory, and try again");
}
