#include "runner/patch/seal/base.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "base/sorted.h"
#include "base/text.h"
#include "runner/files/git/alternates.h"
#include "runner/patch/collect/entry.h"
#include "runner/patch/format/safe_name.h"
#include "runner/patch/git/objects.h"

enum {
    LARGEST_LIST = 16 << 20
};

/* Compressing takes most of git's time, and pairing edited files takes the square of their number.
 */
static const char hurried_config[] =
    "[core]\ncompression = 0\n[pack]\nwindow = 0\n[diff]\nrenameLimit = 300\n";

static bool borrow_objects(const Sealer *sealer, Error *error)
{
    const char *objects = sealer->sides->before_objects;
    if (!objects || !file_exists(AT_FDCWD, objects))
        return true;
    AUTO_BUFFER Buffer alternates = {0}, shallow = {0};
    alternates_add(&alternates, objects);
    Error whole;
    return git_write_file(&sealer->git, "objects/info/alternates", &alternates, error) &&
           (!file_read(AT_FDCWD, path_normalize(sealer->arena, objects, "../shallow"), LARGEST_LIST,
                       &shallow, &whole) ||
            git_write_file(&sealer->git, "shallow", &shallow, error));
}

static bool feed_file(void *context, int fd, Error *error)
{
    return fd_copy(*(const int *)context, fd, error);
}

/* Git computes each object's id anew. --strict would want every blob, even in a partial clone. */
static bool take_pack(const Sealer *sealer, const char *name, Error *error)
{
    AUTO_FD int folder = open(sealer->request->proposal, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (!S_ISREG(entry_status(folder, name).st_mode))
        return true;
    AUTO_FD int pack = file_open_beneath(folder, name, O_RDONLY, 0);
    PrivateGit git = sealer->git;
    git.deadline = patch_request_deadline(sealer->request);
    AUTO_BUFFER Buffer output = {0};
    return git_run_fed(&git, GIT_WORDS("index-pack", "--stdin", "--fsck-objects"), feed_file, &pack,
                       &output, error);
}

bool base_lose_commits(Sealer *sealer, const Error *cause)
{
    proposal_lose_commits(sealer->arena, &sealer->proposal, cause->message);
    sealer->head = NULL;
    sealer->head_continues = false;
    sealer->changes->cut_short |= sealer->request->hurry != 0;
    return cause->code != ENOSPC;
}

static const char *merge_base(const Sealer *sealer, const StringList *others)
{
    StringList words = {0};
    strings_add(sealer->arena, &words, "merge-base", sealer->head);
    strings_extend(sealer->arena, &words, others);
    Error none;
    return git_answer(&sealer->git, words.items, &none);
}

static bool is_ancestor(const Sealer *sealer, const char *older, const char *newer)
{
    Error no;
    return git_run(&sealer->git, GIT_WORDS("merge-base", "--is-ancestor", older, newer), NULL, NULL,
                   &no);
}

/* The branch that the checkout is on as the servers have it, and the usual main branches. Any
 * other may be a stranger's, whose changes the rules must see. */
static bool may_be_base(const char *name, const char *branch, const char *upstream)
{
    const char *on_server = text_after(name, "refs/remotes/");
    const char *slash = on_server ? strchr(on_server, '/') : NULL;
    const char *short_name = slash ? slash + 1 : text_after(name, "refs/heads/");
    return text_equal(name, upstream) || text_equal(short_name, "main") ||
           text_equal(short_name, "master") ||
           (slash && (text_equal(short_name, "HEAD") || text_equal(short_name, branch)));
}

/* Only the checkout's own refs can vouch for a newer base: the job can write any into its own. */
static StringList base_branches(const Sealer *sealer, const PrivateGit *checkout)
{
    Arena *arena = sealer->arena;
    StringList tips = {0};
    Error unreadable;
    const char *text = git_answer(checkout,
                                  GIT_WORDS("for-each-ref", "--sort=-HEAD",
                                            "--format=%(objectname) %(refname) %(HEAD)%(upstream)",
                                            "refs/heads", "refs/remotes"),
                                  &unreadable);
    StringList lines = strings_split(arena, text ? text : "", "\n");
    const char *branch = NULL, *upstream = NULL;
    list_each (line, &lines) {
        StringList words = strings_split(arena, *line, " ");
        if (words.count == 3 && words.items[2][0] == '*') {
            branch = text_after(words.items[1], "refs/heads/");
            upstream = words.items[2] + 1;
        } else if (words.count >= 2 && may_be_base(words.items[1], branch, upstream)) {
            strings_add_unique(arena, &tips, words.items[0]);
        }
    }
    return tips;
}

static void find_newest_base(Sealer *sealer)
{
    Arena *arena = sealer->arena;
    PrivateGit checkout = git_with(&sealer->git, "GIT_DIR", sealer->sides->before_git);
    checkout =
        git_with(&checkout, "GIT_OBJECT_DIRECTORY", path_join(arena, checkout.folder, "objects"));
    checkout = git_with(&checkout, "GIT_WORK_TREE", sealer->sides->before);
    checkout.deadline = patch_request_deadline(sealer->request);
    Error unborn;
    StringList live = {0};
    strings_add(arena, &live,
                git_answer(&checkout, GIT_WORDS("rev-parse", "--verify", "HEAD"), &unborn));
    /* Through an overlay the job can build on what a person commits meanwhile. Its change lacks
     * that, so on top of those commits it would undo them. */
    bool moved_on = live.count > 0 && !text_equal(live.items[0], sealer->base);
    const char *shared = moved_on ? merge_base(sealer, &live) : NULL;
    sealer->head_continues = is_ancestor(sealer, sealer->base, sealer->head) &&
                             (!shared || is_ancestor(sealer, shared, sealer->base));
    StringList tips = sealer->head_continues ? base_branches(sealer, &checkout) : (StringList){0};
    const char *newer = tips.count > 0 ? merge_base(sealer, &tips) : NULL;
    TreeChangeList taken_in = {0};
    Error lacks_trees;
    if (newer && !text_equal(newer, sealer->base) && is_ancestor(sealer, sealer->base, newer) &&
        tree_changes(&sealer->git, sealer->base, newer, &taken_in, &lacks_trees)) {
        sealer->changes->newer_base = sealer->newest_base = newer;
        sealer->taken_in = taken_in;
    }
}

static bool find_base(Sealer *sealer, Error *error)
{
    const PatchRequest *request = sealer->request;
    const char *proposed = sealer->proposal.base;
    Error missing;
    if (proposed && (request->base_unrecorded || text_equal(proposed, request->base)) &&
        text_equal(git_answer(&sealer->git, GIT_WORDS("cat-file", "-t", proposed), &missing),
                   "commit"))
        sealer->changes->base = proposed;
    TreeCommit empty = {0};
    if (!sealer->changes->base &&
        !tree_commit(&sealer->git, NULL, &(TreeChangeList){0}, &empty, error))
        return false;
    sealer->newest_base = sealer->base = empty.commit ? empty.commit : proposed;
    return true;
}

static bool lies_below_file(const Proposal *proposal, const char *path)
{
    AUTO_BUFFER Buffer folder = {0};
    buffer_add_text(&folder, path);
    for (const char *slash; (slash = strrchr(folder.data, '/'));) {
        buffer_truncate(&folder, (size_t)(slash - folder.data));
        const ProposedPath *above = proposal_find(proposal, folder.data);
        if (above && above->changed && above->content[AFTER] != CONTENT_NONE)
            return true;
    }
    return false;
}

/* The job's index can have x/y where its disk has the file x, and no tree can hold both. As with
 * `git add -A`, the file wins. */
static void drop_displaced(Proposal *proposal)
{
    list_each (path, &proposal->paths) {
        if (path->changed && !safe_name_objection(path->path, false) &&
            lies_below_file(proposal, path->path)) {
            path->content[AFTER] = CONTENT_NONE;
            path->entry[AFTER] = (TreeEntry){0};
        }
    }
}

/* The first jail's word on the checkout decides what is left out of the tree, or never searched for
 * secrets. So it is checked while the checkout's objects are the only ones here. */
static bool correct_proposal(Sealer *sealer, Error *error)
{
    Proposal *proposal = &sealer->proposal;
    StringList paths = {0};
    list_each (path, &proposal->paths)
        if (sealer->changes->base && !safe_name_objection(path->path, false))
            list_add(sealer->arena, &paths, path->path);
    TreeChangeList entries = {0};
    if (!tree_look_up(&sealer->git, sealer->base, &paths, &entries, error))
        return false;
    list_each (path, &proposal->paths) {
        const TreeChange *entry = tree_change_find(&entries, path->path);
        path->nested[BEFORE] &= !entry;
        if (!path->nested[BEFORE])
            path->committed = entry ? entry->new : (TreeEntry){0};
        if (path->content[BEFORE] == CONTENT_IN_BLOB ||
            (path->content[BEFORE] == CONTENT_RESTORED &&
             !sorted_covers(&sealer->sides->changed_meanwhile, path->path)))
            path->content[BEFORE] = CONTENT_IN_TREE;
    }
    drop_displaced(proposal);
    return objects_keep_present(&sealer->git, &proposal->known, error);
}

bool base_open(Sealer *sealer, Error *error)
{
    const PatchRequest *request = sealer->request;
    PrivateGit *git = &sealer->git;
    sealer->id_kind = sealer->proposal.sha256 ? DIGEST_SHA256 : DIGEST_SHA1;
    AUTO_BUFFER Buffer attributes = {0};
    buffer_add_text(&attributes, "* !diff !filter -ident\n");
    if (!git_create(sealer->arena, request->git,
                    path_join(sealer->arena, request->folder, "patch.git"), sealer->proposal.sha256,
                    git, error) ||
        !git_write_file(git, "info/attributes", &attributes, error) ||
        (request->hurry && !git_add_config(git, hurried_config, error)) ||
        !borrow_objects(sealer, error) || !find_base(sealer, error) ||
        !correct_proposal(sealer, error) ||
        (!take_pack(sealer, PROPOSAL_BLOBS, error) && error->code == ENOSPC))
        return false;
    sealer->head = sealer->proposal.head;
    if (!take_pack(sealer, PROPOSAL_COMMITS, error))
        return base_lose_commits(sealer, error);
    if (sealer->head && sealer->changes->base)
        find_newest_base(sealer);
    return true;
}
