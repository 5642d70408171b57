#include "runner/patch/seal/contents.h"

#include <fcntl.h>
#include <string.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "base/sorted.h"
#include "base/text.h"
#include "runner/patch/apply/merge.h"
#include "runner/patch/collect/barriers.h"
#include "runner/patch/collect/entry.h"
#include "runner/patch/format/safe_name.h"
#include "runner/patch/history/request.h"
#include "runner/patch/seal/notes.h"
#include "runner/patch/seal/renames.h"

enum {
    FEED_SIZE = 1 << 16
};

typedef struct {
    const Sealer *sealer;
    SealedPaths *paths;
    Sightings *sightings;
    int fd; /* fast-import's input */
    Buffer stream;
    LIST(SealedPath *) altered; /* their blobs are not their bytes, whatever the line endings */
} Import;

bool contents_is_uncommitted(const ProposedPath *path)
{
    return !tree_entry_equal(path->entry[BEFORE], path->committed) ||
           (path->content[BEFORE] != CONTENT_NONE && !path->committed.mode);
}

TreeEntry contents_in_base(const ProposedPath *path)
{
    return path->nested[BEFORE] ? (TreeEntry){0} : path->committed;
}

static int folder_of(const Sealer *sealer, const ProposedPath *path, Side side)
{
    return path->content[side] == CONTENT_RESTORED ? sealer->restored : sealer->trees[side];
}

static bool is_on_disk(const ProposedPath *path, Side side)
{
    return path->content[side] == CONTENT_IN_TREE || path->content[side] == CONTENT_RESTORED;
}

bool contents_read_blob(const Sealer *sealer, const char *id, Buffer *content, Error *error)
{
    return git_run(&sealer->git, GIT_WORDS("cat-file", "blob", id), NULL, content, error);
}

static bool read_side(const Sealer *sealer, const ProposedPath *path, Side side, mode_t on_disk,
                      Buffer *content, Error *error)
{
    if (path->content[side] == CONTENT_IN_BLOB && path->entry[side].id)
        return contents_read_blob(sealer, path->entry[side].id, content, error);
    return !is_on_disk(path, side) ||
           entry_read(folder_of(sealer, path, side), path->path, on_disk, content, error);
}

bool contents_read(const Sealer *sealer, const ProposedPath *path, Side side, Buffer *content,
                   Error *error)
{
    mode_t on_disk = entry_status(folder_of(sealer, path, side), path->path).st_mode;
    return read_side(sealer, path, side, on_disk, content, error);
}

static bool has_blob(const Sealer *sealer, const char *id)
{
    Error missing;
    return text_equal(git_answer(&sealer->git, GIT_WORDS("cat-file", "-t", id), &missing), "blob");
}

/* The first jail has made these checks too, but its word counts for nothing. */
static const char *objection(const Sealer *sealer, SealedPath *file)
{
    const ProposedPath *path = file->proposed;
    TreeEntry new = path->entry[AFTER];
    const char *reason = safe_name_objection(path->path, new.mode == GIT_MODE_LINK);
    for (Side side = BEFORE; side < SIDES && !reason; side++) {
        if (!is_on_disk(path, side))
            continue;
        struct stat status = entry_status(folder_of(sealer, path, side), path->path);
        file->on_disk[side] = status.st_mode;
        reason = barriers_object_to_file(path->path, &status);
    }
    bool needs_content = new.mode &&new.mode != GIT_MODE_SUBMODULE;
    if (!reason && needs_content && !is_on_disk(path, AFTER) &&
        (path->content[AFTER] == CONTENT_NONE || !has_blob(sealer, new.id)))
        return "git has its name but not its content";
    return reason;
}

bool contents_is_taken_in(const Sealer *sealer, const ProposedPath *path)
{
    const TreeChange *newer = tree_change_find(&sealer->taken_in, path->path);
    return newer && tree_entry_equal(newer->new, path->entry[AFTER]);
}

/* A newer base also changes files that the job never has: denied ones, and those outside a sparse
 * checkout. They are for the tree alone. */
static bool only_passes_through(const Sealer *sealer, const ProposedPath *path)
{
    return contents_is_taken_in(sealer, path) &&
           (barriers_deny(sealer->sides, path->path) ||
            (path->content[AFTER] == CONTENT_IN_BLOB && !is_on_disk(path, BEFORE)));
}

static SealedPath end_of_rename(const ProposedPath *path, const ProposedPath *other_end)
{
    return (SealedPath){path->path, path, other_end,
                        .raw = {path->entry[BEFORE], path->entry[AFTER]},
                        .sealed = path->entry[AFTER]};
}

static void select_paths(Sealer *sealer)
{
    const ProposedPath **other_ends = renames_find(sealer);
    list_each (path, &sealer->proposal.paths) {
        const ProposedPath *other_end = other_ends[path - sealer->proposal.paths.items];
        if (other_end) {
            list_add(sealer->arena, &sealer->paths, end_of_rename(path, other_end));
            continue;
        }
        if (!path->changed || only_passes_through(sealer, path) ||
            sealer_withhold_denied(sealer, path->path))
            continue;
        SealedPath file = {path->path, .proposed = path};
        const char *reason = path->withheld ? path->withheld : objection(sealer, &file);
        if (reason)
            sealer_withhold(sealer, path->path, reason,
                            path->withheld ? path->withheld_kind : WITHHELD_WORK);
        else
            list_add(sealer->arena, &sealer->paths, file);
    }
}

static const char *id_of(const Import *import, const Buffer *content)
{
    Digest id = digest_of_blob(import->sealer->id_kind, content->data, content->size);
    return arena_copy(import->sealer->arena, id.hex);
}

static bool flush(Import *import, Error *error)
{
    bool written = fd_write_all(import->fd, import->stream.data, import->stream.size, error);
    buffer_truncate(&import->stream, 0);
    return written;
}

static bool store(Import *import, const Buffer *content, Error *error)
{
    buffer_format(&import->stream, "blob\ndata %zu\n", content->size);
    if (content->size >= FEED_SIZE)
        return flush(import, error) &&
               fd_write_all(import->fd, content->data, content->size, error);
    buffer_add(&import->stream, buffer_text(content), content->size);
    return import->stream.size < FEED_SIZE || flush(import, error);
}

/* The disk's mode is not git's where the checkout's settings distrust it. */
static unsigned raw_mode(const SealedPath *file, Side side)
{
    const ProposedPath *path = file->proposed;
    unsigned in_git = path->entry[side].mode;
    if (!is_on_disk(path, side))
        return path->content[side] == CONTENT_IN_BLOB ? in_git : 0;
    unsigned on_disk = entry_git_mode(file->on_disk[side]);
    if (side == BEFORE || !in_git || on_disk == GIT_MODE_LINK || in_git == GIT_MODE_LINK ||
        in_git == GIT_MODE_SUBMODULE)
        return on_disk;
    unsigned in_base = contents_in_base(path).mode;
    bool keeps_mode = in_git == path->entry[BEFORE].mode && (!in_base || in_git == in_base) &&
                      file->raw[BEFORE].mode && file->raw[BEFORE].mode != GIT_MODE_LINK;
    return keeps_mode ? file->raw[BEFORE].mode : in_git;
}

static void look_for_secrets(const Import *import, SealedPath *file, Side side,
                             const Buffer *content)
{
    list_each (secret, &import->sealer->secrets)
        if (known_secret_find(secret, buffer_text(content), content->size) ||
            known_secret_find(secret, file->path, strlen(file->path)))
            list_add(import->sealer->arena, import->sightings, (Sighting){secret, file, side});
}

static void drop_carriage_returns(Buffer *text)
{
    size_t kept = 0;
    for (size_t at = 0; at < text->size; at++)
        if (text->data[at] != '\r' || text->data[at + 1] != '\n')
            text->data[kept++] = text->data[at];
    buffer_truncate(text, kept);
}

static bool is_regular(TreeEntry entry)
{
    return entry.mode == GIT_MODE_FILE || entry.mode == GIT_MODE_PROGRAM;
}

/* Where the job's lines do not overlap those of --setup, the tree gets the job's alone. */
static bool take_out_set_up(Import *import, SealedPath *file, const Buffer texts[SIDES],
                            Error *error)
{
    const Sealer *sealer = import->sealer;
    const ProposedPath *path = file->proposed;
    if (!sorted_covers(&sealer->sides->set_up_paths, file->path) || path->nested[BEFORE] ||
        !is_regular(path->committed) || !is_regular(path->entry[BEFORE]) ||
        !is_regular(file->sealed) || text_equal(path->entry[BEFORE].id, path->committed.id) ||
        !text_equal(id_of(import, &texts[BEFORE]), path->entry[BEFORE].id))
        return true;
    AUTO_BUFFER Buffer committed = {0}, merged = {0};
    MergeSides sides = {&texts[BEFORE], &committed, &texts[AFTER]};
    Error not_text;
    if (!contents_read_blob(sealer, path->committed.id, &committed, &not_text) ||
        !merge_text(sealer->git.program, sealer->git.folder, sides, &merged, &file->without_set_up,
                    &not_text) ||
        !file->without_set_up) {
        file->without_set_up = false;
        return true;
    }
    file->sealed.id = id_of(import, &merged);
    return store(import, &merged, error);
}

/* Finds the proposed blob in the file's own bytes, which it changes. */
static bool seal_file(Import *import, SealedPath *file, Buffer texts[SIDES], Error *error)
{
    const ProposedPath *path = file->proposed;
    file->sealed = path->nested[AFTER] ? (TreeEntry){0} : path->entry[AFTER];
    if (!file->sealed.mode || file->sealed.mode == GIT_MODE_SUBMODULE)
        return true;
    if ((file->sealed.mode == GIT_MODE_LINK) != (file->raw[AFTER].mode == GIT_MODE_LINK) &&
        contents_in_base(path).mode != GIT_MODE_LINK)
        file->sealed.mode = file->raw[AFTER].mode;
    if (!text_equal(file->sealed.id, file->raw[AFTER].id)) {
        drop_carriage_returns(&texts[BEFORE]);
        drop_carriage_returns(&texts[AFTER]);
        if (!text_equal(file->sealed.id, id_of(import, &texts[AFTER]))) {
            list_add(import->sealer->arena, &import->altered, file);
            return true;
        }
        look_for_secrets(import, file, AFTER, &texts[AFTER]);
        if (!store(import, &texts[AFTER], error))
            return false;
    }
    return take_out_set_up(import, file, texts, error);
}

static void free_texts(Buffer (*texts)[SIDES])
{
    buffer_free(&(*texts)[BEFORE]);
    buffer_free(&(*texts)[AFTER]);
}

static bool is_stand_in(const Buffer *text)
{
    return text->size == strlen(HISTORY_STAND_IN) && text_equal(text->data, HISTORY_STAND_IN);
}

static bool import_file(Import *import, SealedPath *file, Error *error)
{
    CLEANUP(free_texts) Buffer texts[SIDES] = {0};
    for (Side side = BEFORE; side < SIDES; side++) {
        unsigned mode = raw_mode(file, side);
        if (!mode)
            continue;
        if (!read_side(import->sealer, file->proposed, side, file->on_disk[side], &texts[side],
                       error) ||
            !store(import, &texts[side], error))
            return false;
        file->raw[side] = (TreeEntry){mode, id_of(import, &texts[side])};
        look_for_secrets(import, file, side, &texts[side]);
    }
    /* Git gives it for any file whose content a hidden one has had too. */
    if (is_stand_in(&texts[AFTER]) && !is_stand_in(&texts[BEFORE]))
        sealer_reject(import->sealer,
                      "%s has the stand-in for a hidden file's content, which the job took from "
                      "git; --allow-read .git shows the whole history",
                      file->path);
    if (!file->raw[AFTER].mode && file->proposed->entry[AFTER].mode)
        look_for_secrets(import, file, AFTER, &texts[AFTER]);
    return seal_file(import, file, texts, error);
}

static bool redact_file(Import *import, SealedPath *file, Error *error)
{
    const Sealer *sealer = import->sealer;
    file->path = known_secrets_redact_text(sealer->arena, &sealer->secrets, file->path);
    for (Side side = BEFORE; side < SIDES; side++) {
        AUTO_BUFFER Buffer text = {0};
        if (file->raw[side].mode && !contents_read(sealer, file->proposed, side, &text, error))
            return false;
        if (!known_secrets_redact(&sealer->secrets, &text))
            continue;
        file->raw[side].id = id_of(import, &text);
        if (!store(import, &text, error))
            return false;
    }
    return true;
}

static bool feed(void *context, int fd, Error *error)
{
    Import *import = context;
    import->fd = fd;
    list_each (file, import->paths)
        if (!file->other_end &&
            !(import->sightings ? import_file : redact_file)(import, file, error))
            return false;
    return flush(import, error);
}

static bool run_import(Import *import, Error *error)
{
    AUTO_BUFFER Buffer output = {0};
    bool imported =
        import->paths->count == 0 ||
        git_run_fed(&import->sealer->git, GIT_WORDS("fast-import", "--quiet", "--depth=0"), feed,
                    import, &output, error);
    buffer_free(&import->stream);
    return imported;
}

/* Each blob of the base that the job removed, with the bytes that a checkout had for it. */
static StringList removed_blobs(const Sealer *sealer)
{
    StringList pairs = {0};
    list_each (file, &sealer->paths)
        if (file->raw[BEFORE].mode && contents_in_base(file->proposed).mode &&
            !contents_is_uncommitted(file->proposed))
            strings_add(sealer->arena, &pairs,
                        arena_format(sealer->arena, "%s %s", file->proposed->committed.id,
                                     file->raw[BEFORE].id));
    strings_sort_unique(&pairs);
    return pairs;
}

/* A working-tree-encoding loses nothing, and our git, which has no filter, can check it. */
static bool is_only_recoded(const Sealer *sealer, const SealedPath *file)
{
    PrivateGit git = git_with(&sealer->git, "GIT_WORK_TREE", sealer->sides->after);
    git.start_folder = sealer->sides->after;
    git.deadline = patch_request_deadline(sealer->request);
    Error differs;
    return text_equal(git_answer(&git, GIT_WORDS("hash-object", "-w", "--", file->path), &differs),
                      file->sealed.id);
}

static void judge_altered(const Import *import)
{
    enum {
        MOST_ASKED = 1000
    };
    const Sealer *sealer = import->sealer;
    StringList removed = import->altered.count ? removed_blobs(sealer) : (StringList){0};
    size_t asked = 0;
    list_each (each, &import->altered) {
        SealedPath *file = *each;
        if (sorted_contains(&removed, arena_format(sealer->arena, "%s %s", file->sealed.id,
                                                   file->raw[AFTER].id)))
            continue;
        bool is_asked = asked++ < MOST_ASKED;
        bool is_recoded = is_asked && is_only_recoded(sealer, file);
        AUTO_BUFFER Buffer blob = {0};
        Error missing;
        bool has_content = is_asked && contents_read_blob(sealer, file->sealed.id, &blob, &missing);
        /* A filter or an encoding can make a secret of bytes in which none is to be seen. */
        if (has_content)
            look_for_secrets(import, file, AFTER, &blob);
        else
            file->sealed.id = file->raw[AFTER].id;
        if (!is_recoded || !has_content)
            sealer_forbid_publishing(
                sealer, file->path,
                "a filter or `ident` of .gitattributes alters its bytes, so the "
                "branch would not hold what the patch shows");
    }
}

bool contents_import(Sealer *sealer, Sightings *sightings, Error *error)
{
    select_paths(sealer);
    Import import = {sealer, &sealer->paths, .sightings = sightings};
    if (!run_import(&import, error))
        return false;
    judge_altered(&import);
    return true;
}

bool contents_import_redacted(const Sealer *sealer, SealedPaths *redacted, Error *error)
{
    list_each (file, &sealer->paths)
        list_add(sealer->arena, redacted, *file);
    Import import = {sealer, .paths = redacted};
    return run_import(&import, error);
}
