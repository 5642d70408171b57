/* What `gc` needs to finish a run whose supervisor was killed, or whose disk was full. */
#pragma once

#include "runner/patch/patch.h"
#include "runner/session/run_folder.h"

/* Parts of a run's folder. */
#define PART_FEEDBACK "feedback"
#define PART_NETWORK "network" /* each stage fills it anew, so what names it stays true */
#define PART_STAGING "staging"
#define PART_WORKSPACE "workspace"

/* What to say of a path that workspace_quarantine() moved. */
const char *recovery_quarantine_warning(Arena *arena, const char *path);

/* Call it once the workspace exists, and again after --setup, whose changes belong in no patch,
 * and after --resume, of which a part is no result. */
MUST_CHECK bool recovery_arm(RunFolder *folder, const Plan *plan, bool is_set_up, Error *error);

/* Stores the commit that the job starts from, which may be NULL. */
MUST_CHECK bool recovery_note_base(RunFolder *folder, const char *base, Error *error);

/* Stores what lets `gc` know these secrets, which is not their values. */
MUST_CHECK bool recovery_note_secrets(RunFolder *folder, const KnownSecretList *secrets,
                                      Error *error);

/* If the disk is nearly full, drops the scratch files of killed runs. Their work stays. */
void recovery_make_room(const char *state_folder);

/* If the patch failed for lack of room, names the file that took it in the error's fix.
 * Returns whether that was the cause. */
bool recovery_advise_on_room(Arena *arena, RunFolder *folder, Error *error);

/* Removes the folder of a run whose results are delivered, in an order that leaves `gc` nothing to
 * deliver again if it is interrupted. Gives up after `milliseconds`, unless that is negative. */
MUST_CHECK bool recovery_discard(RunFolder *folder, int milliseconds, Error *error);

/* Delivers a dead run's results and removes its folder, which stays after a failure.
 * `results` is where they went, or NULL if the run never got as far as having any. */
MUST_CHECK bool recovery_finish_run(Arena *arena, RunFolder *folder, const char **results,
                                    Error *error);
