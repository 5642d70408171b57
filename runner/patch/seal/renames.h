/* Files that the job only moved. The base has their blobs and a patch shows none of their bytes, so
 * git need not be given them, nor search for their other ends. */
#pragma once

#include "runner/patch/seal/sealer.h"

/* Returns, for each of the proposal's paths, the other end of such a rename, or NULL. Both ends are
 * then fit for the result, and have the mode and the bytes of the old one's `committed`. Whatever
 * is in doubt is left out, to go the way of any other change. */
const ProposedPath **renames_find(const Sealer *sealer);

/* Appends what git would print. */
void renames_write(Buffer *patch, const char *old_path, const char *new_path);
