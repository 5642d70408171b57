/* A run's private folder, STATE/runs/ID. It is locked for as long as the run lives, so a folder
 * that can be locked is what a killed run left. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/list.h"

/* Folders beside STATE/runs. */
#define STATE_UNTOUCHED "untouched"
#define STATE_FROM_TMP "from-tmp"

typedef struct RunFolder RunFolder;

/* NULL on failure. */
RunFolder *run_folder_create(Arena *arena, const char *state_folder, Error *error);

/* The folders of all runs, live or not. */
MUST_CHECK bool run_folder_list(Arena *arena, const char *state_folder, StringList *paths,
                                Error *error);

/* Locks the folder of a run that is dead by the deadline. Else NULL, with errno EWOULDBLOCK if the
 * run lives and ENOENT if the folder has gone. */
RunFolder *run_folder_claim(Arena *arena, const char *path, int64_t deadline);

bool run_folder_is_live(const char *path);
void run_folder_await_end(const char *path);

const char *run_folder_id(const RunFolder *folder);
const char *run_folder_path(const RunFolder *folder);
const char *run_folder_part(RunFolder *folder, const char *name);

/* STATE/untouched/ID, which outlasts the run: for work that holds a secret. */
const char *run_folder_for_untouched_work(RunFolder *folder);

/* STATE/from-tmp, which outlasts it too: see workspace/host_tmp.h. */
const char *run_folder_for_tmp_files(RunFolder *folder);

/* Makes an empty folder in it. NULL on failure. */
const char *run_folder_make_part(RunFolder *folder, const char *name, Error *error);

/* Both give up the lock; the first leaves the folder for `gc`. */
void run_folder_keep(RunFolder *folder);
MUST_CHECK bool run_folder_remove(RunFolder *folder, Error *error);
