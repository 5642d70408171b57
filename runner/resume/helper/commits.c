#include "runner/resume/helper/commits.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "runner/patch/format/safe_name.h"
#include "runner/patch/git/tree.h"
#include "runner/patch/refs.h"

#define PATIENCE_MS (5 * 60 * 1000)
#define STASH "refs/stash"

static PrivateGit git_in(const Resumer *resumer, const char *folder)
{
    static const char settings[] =
        "'core.hooksPath=/dev/null' 'core.fsmonitor=' 'core.splitIndex=false' 'index.sparse=false' "
        "'core.safecrlf=false' 'apply.whitespace=nowarn' 'rerere.enabled=false' "
        "'commit.gpgSign=false'";
    Arena *arena = resumer->arena;
    PrivateGit git = {
        .arena = arena,
        .program = resumer->request->git,
        .folder = resumer->scratch,
        .start_folder = folder,
        .environment = strings_copy(arena, &resumer->request->environment),
        .deadline = clock_deadline(PATIENCE_MS),
    };
    const char *given = environment_get(&git.environment, "GIT_CONFIG_PARAMETERS");
    StringList own = {0};
    strings_add(arena, &own, "GIT_DIR=.git", "GIT_WORK_TREE=.", "GIT_NO_REPLACE_OBJECTS=1",
                "GIT_NO_LAZY_FETCH=1", "GIT_TERMINAL_PROMPT=0", "LC_ALL=C",
                arena_format(arena, "TMPDIR=%s", git.folder),
                arena_format(arena, "xcrun_db=%s/xcrun_db", git.folder),
                arena_format(arena, "GIT_CONFIG_PARAMETERS=%s%s%s", given ? given : "",
                             given && *given ? " " : "", settings));
    environment_merge(arena, &git.environment, &own);
    return git;
}

static bool succeeds(const PrivateGit *git, const char *const *words)
{
    Error no;
    return git_run(git, words, NULL, NULL, &no);
}

static bool is_ancestor(const PrivateGit *git, const char *older, const char *newer)
{
    return older && newer && succeeds(git, GIT_WORDS("merge-base", "--is-ancestor", older, newer));
}

static bool has_commit(const PrivateGit *git, const char *id)
{
    return succeeds(git, GIT_WORDS("cat-file", "-e", arena_format(git->arena, "%s^{commit}", id)));
}

/* `tips` has a line "ID REF" for each ref of the bundle. NULL if `ref` is not among them. */
static const char *tip_of(Arena *arena, const StringList *tips, const char *ref)
{
    list_each (line, tips) {
        size_t length = strcspn(*line, " ");
        const char *id = arena_copy_bytes(arena, *line, length);
        if ((*line)[length] && text_equal(*line + length + 1, ref) && refs_is_id(id))
            return id;
    }
    return NULL;
}

/* The commit object with another tree and parent, and without what would no longer be true. */
static const char *copy_commit(const PrivateGit *git, const char *id, const char *tree,
                               const char *parent, Error *error)
{
    AUTO_BUFFER Buffer old = {0}, copy = {0}, answer = {0};
    if (!git_run(git, GIT_WORDS("cat-file", "commit", id), NULL, &old, error))
        return NULL;
    buffer_format(&copy, "tree %s\nparent %s\n", tree, parent);
    Slice rest = {buffer_text(&old), old.size}, line;
    while (slice_take_line(&rest, &line) && line.size > 0) {
        if (text_starts_with(line.bytes, "author ") || text_starts_with(line.bytes, "committer ") ||
            text_starts_with(line.bytes, "encoding "))
            buffer_add(&copy, line.bytes, line.size + 1);
    }
    buffer_add_char(&copy, '\n');
    buffer_add(&copy, rest.bytes, rest.size);
    if (!git_run(git, GIT_WORDS("hash-object", "-t", "commit", "-w", "--stdin"), &copy, &answer,
                 error))
        return NULL;
    return text_trim(git->arena, buffer_text(&answer));
}

/* Before 2.32 git cannot merge in the index alone, so there the patch must fit as it is. */
static bool apply_to_index(const PrivateGit *git, const Buffer *patch, Error *error)
{
    return git_run(git, GIT_WORDS("apply", "--cached", "--3way"), patch, NULL, error) ||
           (strstr(error->message, "--cached and --3way cannot be used together") &&
            git_run(git, GIT_WORDS("apply", "--cached"), patch, NULL, error));
}

/* As a cherry-pick onto `onto`, in the index of `git`, which holds that commit. Returns `onto` for
 * a change that it has already. */
static const char *pick(const PrivateGit *git, const char *id, const char *parent, const char *onto,
                        Error *error)
{
    AUTO_BUFFER Buffer patch = {0};
    if (!git_run(git,
                 GIT_WORDS("diff-tree", "-r", GIT_PATCH_OPTIONS, "--src-prefix=a/",
                           "--dst-prefix=b/", parent, id),
                 NULL, &patch, error) ||
        (patch.size > 0 && !apply_to_index(git, &patch, error)))
        return NULL;
    const char *tree = git_answer(git, GIT_WORDS("write-tree", "--missing-ok"), error);
    if (!tree)
        return NULL;
    bool adds_nothing =
        patch.size > 0 && succeeds(git, GIT_WORDS("diff-tree", "--quiet", onto, tree));
    return adds_nothing ? onto : copy_commit(git, id, tree, onto, error);
}

/* An index of our own that holds the workspace's commit. */
static bool start_index(const Resumer *resumer, PrivateGit *git, Error *error)
{
    *git = git_with(git, "GIT_INDEX_FILE", path_join(git->arena, git->folder, "index"));
    return git_run(git, GIT_WORDS("read-tree", resumer->request->base), NULL, NULL, error);
}

/* Returns the copy of `head` on the workspace's commit. A merge becomes one commit, or none if it
 * only brought in what the checkout has by now. */
static const char *rebase(const Resumer *resumer, PrivateGit git, const char *head, Error *error)
{
    const char *base = resumer->request->base, *old_base = resumer->result->changes->base;
    const char *text = git_answer(&git,
                                  GIT_WORDS("rev-list", "--reverse", "--first-parent", "--parents",
                                            head, "--not", base, old_base),
                                  error);
    if (!text || !start_index(resumer, &git, error))
        return NULL;
    const char *tip = base;
    StringList lines = strings_split(git.arena, text, "\n");
    list_each (line, &lines) {
        StringList ids = strings_split(git.arena, *line, " ");
        if (ids.count < 2) {
            error_set(error, "they do not descend from the checkout's history");
            return NULL;
        }
        if (ids.count == 3 && is_ancestor(&git, ids.items[2], base))
            continue;
        if (!(tip = pick(&git, ids.items[0], ids.items[1], tip, error)))
            return NULL;
    }
    return tip;
}

/* For commits that do not fit, though their sum does: one commit of the patch's files, with their
 * subjects. `cause` is why. */
static const char *squash(const Resumer *resumer, PrivateGit git, const char *cause, Error *error)
{
    Arena *arena = resumer->arena;
    const Changes *changes = resumer->result->changes;
    AUTO_BUFFER Buffer paths = {0}, message = {0}, answer = {0};
    list_each (path, &resumer->resumption->paths)
        buffer_add(&paths, *path, strlen(*path) + 1);
    list_each (commit, &changes->commits)
        buffer_format(&message, message.size ? "* %s\n" : "%s\n\n", commit->subject);
    if (!start_index(resumer, &git, error) ||
        !git_run(&git, GIT_WORDS("update-index", "--add", "--remove", "--replace", "-z", "--stdin"),
                 &paths, NULL, error))
        return NULL;
    const char *tree = git_answer(&git, GIT_WORDS("write-tree", "--missing-ok"), error);
    if (tree && succeeds(&git, GIT_WORDS("diff-tree", "--quiet", resumer->request->base, tree)))
        return resumer->request->base;
    if (!tree || !git_run(&git, GIT_WORDS("commit-tree", "-p", resumer->request->base, tree),
                          &message, &answer, error))
        return NULL;
    list_add(arena, &resumer->resumption->warnings,
             arena_format(arena,
                          "the resumed work is now one commit, with the subjects of the "
                          "earlier ones, since %s",
                          cause));
    return text_trim(arena, buffer_text(&answer));
}

/* The rest of the index stays as it is, with what the caller has staged or keeps sparse. */
static bool move_head(const PrivateGit *git, const char *from, const char *to, Error *error)
{
    TreeChangeList changes = {0};
    if (!(from ? tree_changes(git, from, to, &changes, error)
               : tree_list(git, to, &changes, error)))
        return false;
    AUTO_BUFFER Buffer entries = {0};
    for (int adding = 0; adding < 2; adding++) {
        list_each (change, &changes) {
            if ((change->new.mode != 0) != adding)
                continue;
            buffer_format(&entries, "%o %s\t%s", change->new.mode,
                          adding ? change->new.id : change->old.id, change->path);
            buffer_add_char(&entries, '\0');
        }
    }
    return git_run(git, GIT_WORDS("update-index", "-z", "--index-info"), &entries, NULL, error) &&
           git_run(git, GIT_WORDS("update-ref", "-m", "sbx-run --resume", "HEAD", to), NULL, NULL,
                   error);
}

/* `head` is NULL if the commits could not be had. */
static bool resume_head(const Resumer *resumer, const PrivateGit *git, const char *head,
                        Error *error)
{
    Arena *arena = resumer->arena;
    const char *base = resumer->request->base, *old_base = resumer->result->changes->base;
    const char *tip = head;
    if (head && (!base || text_equal(base, old_base) ||
                 (is_ancestor(git, old_base, base) && is_ancestor(git, base, head))))
        return move_head(git, base, tip, error);
    if (!base)
        return error_set(error, "the checkout has no commit to put them on");
    if (head && !(tip = rebase(resumer, *git, head, error)))
        tip = squash(resumer, *git, "they do not fit the checkout one by one", error);
    else if (!head)
        tip = squash(resumer, *git,
                     arena_format(arena, "the checkout lacks the commit %.12s that they build on",
                                  old_base ? old_base : ""),
                     error);
    return tip && move_head(git, base, tip, error);
}

/* A branch or tag keeps its name if that is free. Any other ref could mean something to git. */
static bool resume_side_ref(const PrivateGit *git, const char *ref, const char *id, Error *error)
{
    const char *name = ref;
    if (text_equal(ref, STASH) || text_starts_with(ref, "refs/sbx-run/stash/"))
        name = STASH;
    else if (!(text_starts_with(ref, "refs/heads/") || text_starts_with(ref, "refs/tags/")) ||
             !refs_is_name(ref) || succeeds(git, GIT_WORDS("show-ref", "--verify", "-q", ref)))
        name = arena_format(git->arena, "refs/heads/resumed-%.12s", id);
    return git_run(git,
                   GIT_WORDS("update-ref", "--create-reflog", "-m", "sbx-run --resume", name, id),
                   NULL, NULL, error);
}

/* From the last to the first, which puts the stash back in its order. */
static bool resume_side_work(const Resumer *resumer, const PrivateGit *git, const StringList *tips,
                             Error *error)
{
    const Changes *changes = resumer->result->changes;
    for (size_t i = changes->side_work.count; i-- > 0;) {
        const SideWork *work = &changes->side_work.items[i];
        const char *id = tip_of(resumer->arena, tips, work->ref);
        if (!id)
            return error_set(error, RESULT_BUNDLE " lacks the work in %s", work->place);
        if (!resume_side_ref(git, work->ref, id, error))
            return false;
    }
    return true;
}

/* The patch has a submodule's files, and its pointer is its HEAD. */
static bool resume_submodule(const Resumer *resumer, const PrivateGit *git,
                             const MovedSubmodule *moved, Error *error)
{
    Arena *arena = resumer->arena;
    const char *folder = path_join(arena, resumer->request->top, moved->path);
    const char *own_git = path_join(arena, folder, ".git");
    if (safe_name_objection(moved->path, false) ||
        !text_equal(path_resolve(arena, "/", folder), folder))
        return error_set(error, "that is no place for one");
    if (!moved->commit)
        return (!file_exists(AT_FDCWD, own_git) || tree_remove(AT_FDCWD, own_git, error)) &&
               git_run(git, GIT_WORDS("update-index", "--force-remove", "--", moved->path), NULL,
                       NULL, error);
    StringList names = {0};
    if (!file_exists(AT_FDCWD, own_git) && folder_make(AT_FDCWD, folder, 0777, error) &&
        folder_list(arena, AT_FDCWD, folder, &names, error) && names.count == 0)
        return git_run(git,
                       GIT_WORDS("update-index", "--add", "--cacheinfo",
                                 arena_format(arena, "160000,%s,%s", moved->commit, moved->path)),
                       NULL, NULL, error);
    PrivateGit inner = git_in(resumer, folder);
    if (!has_commit(&inner, moved->commit)) {
        error_set(error, "the checkout lacks its commit %s", moved->commit);
        return error_fix(error, "clone or fetch that commit there, and run again");
    }
    return git_run(&inner, GIT_WORDS("update-ref", "--no-deref", "HEAD", moved->commit), NULL, NULL,
                   error) &&
           git_run(&inner, GIT_WORDS("read-tree", "--reset", moved->commit), NULL, NULL, error);
}

static bool resume_bundle(const Resumer *resumer, const PrivateGit *git, Error *error)
{
    Arena *arena = resumer->arena;
    const Changes *changes = resumer->result->changes;
    const char *bundle = path_join(arena, resumer->request->result, RESULT_BUNDLE);
    const char *text = git_answer(git, GIT_WORDS("bundle", "unbundle", bundle), error);
    if (text) {
        StringList tips = strings_split(arena, text, "\n");
        const char *head = tip_of(arena, &tips, "HEAD");
        return (!head || resume_head(resumer, git, head, error)) &&
               resume_side_work(resumer, git, &tips, error);
    }
    /* As in a shallow clone that has moved on. */
    if (!strstr(error->message, "prerequisite") || !changes->base)
        return false;
    if (changes->side_work.count == 0)
        return changes->commits.count == 0 || resume_head(resumer, git, NULL, error);
    error_set(error, "the checkout lacks the commits that the work in %s builds on",
              changes->side_work.items[0].place);
    return error_fix(error, "fetch the whole history, or at least: git fetch origin %s",
                     changes->base);
}

bool commits_resume(const Resumer *resumer, Error *error)
{
    const ResumeRequest *request = resumer->request;
    const Changes *changes = resumer->result->changes;
    bool has_bundle = file_exists(resumer->result->folder, RESULT_BUNDLE);
    if (!has_bundle && changes->commits.count + changes->side_work.count > 0)
        strings_add(resumer->arena, &resumer->resumption->warnings,
                    "the resumed result lacks its commits, so only its files are back");
    if (!has_bundle && changes->submodules.count == 0)
        return true;
    if (!request->has_repository || !request->git ||
        denials_judge(&request->denials, ".git") != DENIAL_NONE) {
        error_set(error, "it has commits, and this run has no repository that it may write");
        return error_fix(error, "resume it in a clone, with git installed and .git not denied");
    }
    PrivateGit git = git_in(resumer, request->top);
    /* A lock is that of a git that runs in the checkout. */
    const char *lock = git_answer(&git, GIT_WORDS("rev-parse", "--git-path", "index.lock"), error);
    if (!lock || !tree_remove(AT_FDCWD, path_resolve(git.arena, request->top, lock), error) ||
        (has_bundle && !resume_bundle(resumer, &git, error)))
        return error_wrap(error, "cannot bring back its commits");
    list_each (moved, &changes->submodules)
        if (!resume_submodule(resumer, &git, moved, error))
            return error_wrap(error, "cannot move the submodule %s", moved->path);
    return true;
}
