/* A repository of our own making, and git run in it. No config, hook or attribute of the checkout,
 * the job, the user or the system reaches that git. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/list.h"

/* To change the environment or the deadline for some calls, make a copy. */
typedef struct {
    Arena *arena;
    const char *program;
    const char *folder;
    const char *start_folder;
    StringList environment;
    int64_t deadline; /* see clock_deadline() */
} PrivateGit;

/* Makes the bare repository `folder`, without starting git. */
MUST_CHECK bool git_create(Arena *arena, const char *program, const char *folder, bool sha256,
                           PrivateGit *git, Error *error);

/* Appends whole sections. */
MUST_CHECK bool git_add_config(const PrivateGit *git, const char *text, Error *error);

/* A copy with one more variable. */
PrivateGit git_with(const PrivateGit *git, const char *name, const char *value);

/* Writes a file of the repository, such as "HEAD". */
MUST_CHECK bool git_write_file(const PrivateGit *git, const char *name, const Buffer *content,
                               Error *error);

#define GIT_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Fails, with what git said, unless it exits with 0. `input` and `output` may be NULL. */
MUST_CHECK bool git_run(const PrivateGit *git, const char *const *words, const Buffer *input,
                        Buffer *output, Error *error);

/* Fails too if git prints anything at all. */
MUST_CHECK bool git_run_silently(const PrivateGit *git, const char *const *words,
                                 const Buffer *input, Error *error);

/* What the command prints, trimmed, or NULL on failure. */
const char *git_answer(const PrivateGit *git, const char *const *words, Error *error);

/* The paths that a command has printed under -z, sorted. */
StringList git_split_paths(const PrivateGit *git, const Buffer *output);

/* For input too large to hold: `feed` writes it to the descriptor. SIGPIPE must be ignored. */
typedef bool GitFeed(void *context, int fd, Error *error);
MUST_CHECK bool git_run_fed(const PrivateGit *git, const char *const *words, GitFeed *feed,
                            void *context, Buffer *output, Error *error);

/* For output too large to hold: `drain` gets it piece by piece. If that fails, git is ended. */
typedef bool GitDrain(void *context, const char *bytes, size_t size, Error *error);
MUST_CHECK bool git_run_drained(const PrivateGit *git, const char *const *words,
                                const Buffer *input, GitDrain *drain, void *context, Error *error);

/* As git_run(), for a list of paths: a few small trees that name each other make billions. */
MUST_CHECK bool git_run_listing(const PrivateGit *git, const char *const *words,
                                const Buffer *input, Buffer *output, Error *error);

/* The options with which every patch is written. */
#define GIT_PATCH_OPTIONS                                                                          \
    "--patch", "--binary", "--full-index", "--no-ext-diff", "--no-textconv", "--find-renames"

/* Adds KEY=VALUE as `git -c` passes it on, which beats every file. git 2.30 would ignore
 * GIT_CONFIG_COUNT without a word. */
void git_configure(PrivateGit *git, const char *setting);
