#include "runner/patch/patch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "runner/patch/helper_jail.h"
#include "runner/patch/protocol.h"
#include "runner/patch/refs.h"

/* Of the five seconds after a signal; the rest is for the commits and the report. */
#define HURRY_MS 3000

typedef struct {
    Arena *arena;
    const PatchJob *job;
    Comparison comparison;
    PatchRequest request; /* its folder is that of the last helper */
    Changes *changes;
} Collection;

typedef bool CollectionStep(Collection *collection, Error *error);

static PatchRequest request_for(Arena *arena, const PatchJob *job, const Sides *sides)
{
    return (PatchRequest){
        .git = job->git ? path_resolve(arena, "/", job->git) : NULL,
        .sides = *sides,
        .base = job->base,
        .base_unrecorded = job->base_unrecorded,
        .artifacts = job->artifacts,
        .protected_globs = job->rules.protected_globs,
        .only = job->rules.only,
        .secrets = job->secrets,
        .max_files = job->rules.max_files,
        .max_bytes = job->rules.max_bytes,
        .room = job->room,
        .hurry = job->signalled_ms ? job->signalled_ms + HURRY_MS : 0,
    };
}

/* Always false. On a full disk, a later try by `gc` needs the room. */
static bool abandon(const char *folder)
{
    Error secondary;
    (void)!tree_remove(AT_FDCWD, folder, &secondary);
    return false;
}

static bool ask(const Collection *collection, HelperCall call, PatchRequest *request,
                Changes *changes, Error *error)
{
    Arena *arena = collection->arena;
    call.folder = request->folder = helper_make_folder(arena, collection->job, error);
    if (!call.folder)
        return false;
    AUTO_BUFFER Buffer message = {0}, sides = {0}, reply = {0};
    patch_request_encode(request, &message, &sides);
    call.request = &message;
    call.interruptible = !request->hurry;
    return (file_write(AT_FDCWD, path_join(arena, call.folder, SIDES_FILE), sides.data, sides.size,
                       0600, error) &&
            helper_call(arena, collection->job, &call, &reply, error) &&
            patch_reply_decode(arena, &reply, changes, error)) ||
           abandon(call.folder);
}

/* The first jail may run the job's code. It gets no secret, and its reply adds nothing. */
static bool seal(Collection *collection, Error *error)
{
    Arena *arena = collection->arena;
    PatchRequest first = collection->request;
    first.secrets = (KnownSecretList){0};
    HelperCall collect = {.views = &collection->comparison.views};
    strings_add(arena, &collect.argv, "sbx-patch", "collect");
    if (!ask(collection, collect, &first, &(Changes){0}, error))
        return false;

    JailViewList views = {0};
    list_each (view, collect.views)
        list_add(arena, &views, *view);
    list_add(arena, &views, (JailView){.kind = VIEW_READ, .path = first.folder});
    HelperCall second = {.views = &views};
    strings_add(arena, &second.argv, "sbx-patch", "seal");
    collection->request.proposal = first.folder;
    return ask(collection, second, &collection->request, collection->changes, error) ||
           abandon(first.folder);
}

static bool pack_artifacts(Collection *collection, Error *error)
{
    HelperCall call = {.views = &collection->comparison.views};
    strings_add(collection->arena, &call.argv, "sbx-artifacts");
    return ask(collection, call, &collection->request, collection->changes, error);
}

/* Moves the files that the last helper wrote to the staging folder. One that an earlier attempt
 * left there, and this one did not write, must go. */
static bool stage(const Collection *collection, const char *const *names, Error *error)
{
    for (; *names; names++) {
        const char *from = path_join(collection->arena, collection->request.folder, *names);
        const char *to = path_join(collection->arena, collection->job->staging, *names);
        struct stat status;
        if (lstat(from, &status) != 0) {
            if (errno != ENOENT)
                return error_errno(error, "cannot find %s", from);
            if (!tree_remove(AT_FDCWD, to, error))
                return false;
        } else if (!S_ISREG(status.st_mode)) {
            return error_set(error, "%s is not a regular file", from);
        } else if (rename(from, to) != 0) {
            return error_errno(error, "cannot move %s to %s", *names, collection->job->staging);
        }
    }
    return true;
}

/* A CI runner that cancels may signal the helper as well as us, and in any order. */
static bool take_step(Collection *collection, CollectionStep *step, Error *error)
{
    enum {
        MOST_ATTEMPTS = 3
    };
    for (int attempt = 1; !step(collection, error); attempt++) {
        if (error->code != EINTR || attempt == MOST_ATTEMPTS)
            return false;
        if (!collection->request.hurry)
            collection->request.hurry = clock_deadline(HURRY_MS);
    }
    return true;
}

static bool keep_untouched(const Collection *collection, Error *error)
{
    Arena *arena = collection->arena;
    const char *folder = collection->job->untouched;
    if (collection->changes->secrets.count == 0)
        return true;
    collection->changes->kept_in = folder;
    return folder_make(AT_FDCWD, path_parent(arena, folder), 0700, error) &&
           tree_remove(AT_FDCWD, folder, error) &&
           (rename(path_join(arena, collection->request.folder, UNTOUCHED_FOLDER), folder) == 0 ||
            error_errno(error, "cannot keep the job's untouched work in %s", folder));
}

static bool collect_no_change(const Collection *collection, Error *error)
{
    const PatchJob *job = collection->job;
    GitFolders folders = refs_folders(collection->arena, collection->comparison.git_folder);
    collection->changes->base =
        job->base_unrecorded ? refs_head(collection->arena, &folders) : job->base;
    return file_write(AT_FDCWD, path_join(collection->arena, job->staging, PATCH_FILE), "", 0, 0644,
                      error);
}

static bool collect_patch(Collection *collection, Error *error)
{
    static const char *const files[] = {BUNDLE_FILE, TREE_FILE, ORIGINALS_FILE, PATCH_FILE, NULL};
    if (!collection->comparison.changed)
        return collect_no_change(collection, error);
    if (!collection->job->git) {
        error_set(error, "git is not installed");
        return error_fix(error, "install git");
    }
    return take_step(collection, seal, error) && keep_untouched(collection, error) &&
           stage(collection, files, error);
}

bool patch_collect(Arena *arena, Workspace *workspace, const PatchJob *job, Changes *changes,
                   Error *error)
{
    static const char *const artifacts[] = {ARTIFACTS_FILE, NULL};
    *changes = (Changes){0};
    bool with_artifacts = job->artifacts.count > 0;
    if (!job->with_patch && !with_artifacts)
        return true;
    Collection collection = {arena, job, .changes = changes};
    if (!workspace_compare(workspace, with_artifacts, &collection.comparison, error))
        return false;
    collection.request = request_for(arena, job, &collection.comparison.sides);
    if (job->with_patch && !collect_patch(&collection, error))
        return false;
    return !with_artifacts ||
           (take_step(&collection, pack_artifacts, error) &&
            stage(&collection, artifacts, error)) ||
           error_wrap(error, "cannot keep the artifacts");
}
