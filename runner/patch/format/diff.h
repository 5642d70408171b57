/* Git's patch format, read from bytes that may be hostile. Nothing here touches a file. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/list.h"

/* No patch carries a larger file. */
#define DIFF_MAX_FILE_SIZE ((uint64_t)1 << 30)

enum {
    GIT_MODE_FILE = 0100644,
    GIT_MODE_PROGRAM = 0100755,
    GIT_MODE_LINK = 0120000,
    GIT_MODE_SUBMODULE = 0160000,
};

/* Borrowed bytes, with no NUL after them. */
typedef struct {
    const char *bytes;
    size_t size;
} Slice;

typedef struct {
    size_t old_start; /* the first line is 1 */
    size_t old_count;
    Slice lines;
} Hunk;

typedef struct {
    bool delta;    /* else the whole content */
    uint64_t size; /* once inflated */
    Slice lines;   /* empty if the patch has no such part */
} BinaryPart;

typedef struct {
    const char *old_path;        /* NULL for a new file */
    const char *new_path;        /* NULL for a deleted one */
    unsigned old_mode, new_mode; /* 0 where the patch does not say */
    const char *old_id, *new_id; /* of the content, perhaps shortened; or NULL */
    LIST(Hunk) hunks;
    bool binary;
    BinaryPart forward, reverse;
    uint64_t insertions, deletions;
    Slice text; /* its part of the patch */
} FileDiff;

/* Borrows the bytes that it was parsed from. Its paths are not yet known to be safe. */
typedef struct {
    LIST(FileDiff) files;
    Slice text;
} Diff;

/* Fails unless all of `text`, which may be empty, is a patch. */
MUST_CHECK bool diff_parse(Arena *arena, Slice text, Diff *diff, Error *error);

/* Every old and new path, sorted. */
StringList diff_paths(Arena *arena, const Diff *diff);

/* Moves one line, without its newline, out of `text`. False if no whole line is left. */
bool slice_take_line(Slice *text, Slice *line);
