#include "runner/files/tree_survey.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

typedef struct {
    Arena *arena;
    StringList folders;
    size_t left;
    SurveyVisitor *visit;
    void *context;
    bool stopped;
    Error shortage; /* its code is 0 if there was none */
} Survey;

bool survey_status(const SurveyEntry *entry, struct stat *status)
{
    return fstatat(entry->folder, entry->name, status, AT_SYMLINK_NOFOLLOW) == 0;
}

bool is_readable_unprivileged(const struct stat *status)
{
    mode_t needed = S_ISDIR(status->st_mode) ? S_IROTH | S_IXOTH : S_IROTH;
    return status->st_uid == geteuid() || (status->st_mode & needed) == needed;
}

static bool is_folder(const SurveyEntry *entry)
{
    struct stat status;
    return entry->type == DT_DIR ||
           (entry->type == DT_UNKNOWN && survey_status(entry, &status) && S_ISDIR(status.st_mode));
}

static bool survey_folder(Survey *survey, const char *path)
{
    AUTO_DIR DIR *folder = opendir(path);
    if (!folder) {
        if (errno == EMFILE || errno == ENFILE || errno == ENOMEM)
            error_errno(&survey->shortage, "cannot list %s", path);
        return false;
    }
    for (const struct dirent *found; !survey->stopped && (found = readdir(folder));) {
        if (text_equal(found->d_name, ".") || text_equal(found->d_name, ".."))
            continue;
        SurveyEntry entry = {path_join(survey->arena, path, found->d_name), dirfd(folder),
                             found->d_name, found->d_type};
        SurveyChoice choice = survey->left-- ? survey->visit(survey->context, &entry) : SURVEY_STOP;
        survey->stopped = choice == SURVEY_STOP;
        if (choice == SURVEY_ENTER && is_folder(&entry))
            list_add(survey->arena, &survey->folders, entry.path);
    }
    return true;
}

static bool survey_from(Survey *survey, const char *top)
{
    bool readable = true;
    list_add(survey->arena, &survey->folders, top);
    for (size_t i = 0; i < survey->folders.count && !survey->stopped; i++)
        readable = survey_folder(survey, survey->folders.items[i]) && readable;
    return readable && !survey->stopped;
}

bool survey_tree(const char *top, size_t most, SurveyVisitor *visit, void *context)
{
    AUTO_ARENA Arena arena = {0};
    Survey survey = {.arena = &arena, .left = most, .visit = visit, .context = context};
    return survey_from(&survey, top);
}

bool survey_all_readable(const char *top, SurveyVisitor *visit, void *context, Error *error)
{
    AUTO_ARENA Arena arena = {0};
    Survey survey = {.arena = &arena, .left = SIZE_MAX, .visit = visit, .context = context};
    if (survey_from(&survey, top) || !survey.shortage.code)
        return true;
    *error = survey.shortage;
    return false;
}
