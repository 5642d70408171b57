/* A look at the first entries of a tree of the host's, nearest first. It takes the place of a walk
 * wherever the cost must not grow with the tree. No link is followed, and nothing is changed. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "base/list.h"

typedef struct {
    const char *path; /* valid during the survey */
    int folder;       /* the one that holds it */
    const char *name;
    unsigned char type; /* as readdir() gives it, so perhaps DT_UNKNOWN */
} SurveyEntry;

typedef enum {
    SURVEY_ENTER, /* if it is a folder */
    SURVEY_PASS,
    SURVEY_STOP,
} SurveyChoice;

typedef SurveyChoice SurveyVisitor(void *context, const SurveyEntry *entry);

/* Returns whether it came to the end: within `most` entries, unstopped, every folder readable. */
bool survey_tree(const char *top, size_t most, SurveyVisitor *visit, void *context);

/* Has no bound, and fails if it missed a folder for want of descriptors or memory. */
MUST_CHECK bool survey_all_readable(const char *top, SurveyVisitor *visit, void *context,
                                    Error *error);

MUST_CHECK bool survey_status(const SurveyEntry *entry, struct stat *status);

/* Whether a process of the caller's can surely read it without root's capabilities. */
bool is_readable_unprivileged(const struct stat *status);
