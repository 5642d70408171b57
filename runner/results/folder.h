/* The folder that results are delivered to. Each file appears in it whole or not at all. */
#pragma once

#include "base/buffer.h"
#include "base/digest.h"
#include "base/error.h"
#include "base/known_secret.h"
#include "base/list.h"

#define RESULT_REPORT "report.json"
#define RESULT_PATCH "changes.patch"
#define RESULT_BUNDLE "commits.bundle"
#define RESULT_TREE_BUNDLE "tree.bundle"
#define RESULT_ORIGINALS "originals.batch"
#define RESULT_PREVIOUS_PATCH "previous.patch"
#define RESULT_PREVIOUS_BUNDLE "previous.bundle"
#define RESULT_ARTIFACTS "artifacts.tar.gz"
#define RESULT_OUTPUT "output.log"
#define RESULT_SETUP_OUTPUT "setup.log"
#define RESULT_VERIFY_OUTPUT "verify.log"
#define RESULT_UNPATCHED_OUTPUT "unpatched.log"
#define RESULT_NETWORK "network.jsonl"
#define RESULT_COMMANDS "commands.jsonl"
#define RESULT_TIMELINE "timeline.jsonl"
#define RESULT_JUNIT "junit.xml"
#define RESULT_DOTENV "result.env"
#define RESULT_SUMMARY "summary.md"
#define RESULT_SUGGESTION "suggested-settings.json"

/* In the state folder: the results that have no --out, or were moved out of one. */
#define STATE_RESULTS "results"

/* The files that later commands use, and whose digests the report has; up to a NULL. */
extern const char *const RESULT_DIGESTED[];

/* Opens the absolute `path`, making what is missing of it and following no link that lies inside
 * the checkout. Fails while another run has it open. -1 on failure. */
int result_folder_open(Arena *arena, const char *path, const char *checkout, Error *error);

/* The names above that the folder has, whoever wrote them. */
StringList result_folder_contents(Arena *arena, int folder);

/* Whether a result there has a patch or commits that are not empty. */
bool result_folder_holds_work(int folder);

/* While a folder is being filled or cleared it has no report, so a mark shows that its files are
 * ours. Work in such a folder has a copy elsewhere, or was given up. */
MUST_CHECK bool result_folder_mark_unfinished(int folder, Error *error);
bool result_folder_is_unfinished(int folder);
void result_folder_mark_finished(int folder);

/* For `apply` and `publish`: the work has reached its place, so the next run may replace it.
 * Unless `whole`, only the patch has, and the result is still worth keeping. */
void result_folder_mark_taken(int folder, bool whole);
bool result_folder_is_patch_taken(int folder);
bool result_folder_is_taken(int folder);

/* Returns once the folder's files and their names would outlast a power cut. */
MUST_CHECK bool result_folder_sync(int folder, Error *error);

/* Removes the files named above, the report first, and an older quarantine, but nothing else. */
MUST_CHECK bool result_folder_clear(int folder, Error *error);

MUST_CHECK bool result_folder_write(int folder, const char *name, const Buffer *content,
                                    Error *error);

/* The file stays in `staging` too. */
MUST_CHECK bool result_folder_take(int folder, int staging, const char *name, Error *error);

/* Does nothing if `staging` has no quarantine. */
MUST_CHECK bool result_folder_take_quarantine(int folder, int staging,
                                              const KnownSecretList *secrets, Error *error);

/* Opens a regular file for reading, through no link. -1 on failure. */
int result_folder_open_file(int folder, const char *name, uint64_t *size, Error *error);

/* Reads up to `size` bytes into their SHA-256, and into `content` unless that is NULL. */
MUST_CHECK bool result_folder_read_file(int fd, uint64_t size, Buffer *content, Digest *digest,
                                        Error *error);
