/* What a back end supplies. The table of them is in the platform's backends.c. */
#pragma once

#include "jail/protocol.h"

/* What the set-up child is given. */
typedef struct {
    Arena *arena;
    const JailSpec *spec; /* with its views settled */
    const char *init;     /* the path of sbx-init */
    int channel;
    int lifeline;   /* readable when the tree must die */
    int complaints; /* stderr until init is ready */
    IntList *ports; /* if set, launch_listen() adds the port of each listener */
    /* Only for a child that comes when the jail stands: */
    IntList entrance;
    IntList handles;
    const char *workspace;
} Launch;

typedef struct {
    JailClaims (*claims)(Arena *arena, const JailSpec *spec);

    /* Refuses views, which are settled, that it cannot give. NULL if it can give any. */
    bool (*check_views)(const JailViewList *views, Error *error);

    /* Runs in the set-up child: calls launch_listen() and then executes something that leads to
     * init. Returns only on failure. */
    bool (*become)(const Launch *launch, Error *error);

    /* Runs in another child, if the spec needs it, when init is ready and before any command. */
    bool (*needs_completion)(const JailSpec *spec);
    bool (*complete)(const Launch *launch, Error *error);

    /* As `become`, for an unconfined init; NULL if the host already shows the workspace. */
    bool (*become_outside)(const Launch *launch, Error *error);

    /* Kills the tree through the handle that init sent; NULL if a warden does it. */
    bool (*kill)(int handle, Error *error);
} Backend;

/* NULL if this platform has no such back end. */
const Backend *backend_find(JailBackend backend);

extern const Backend unconfined_backend;

/* Whether `become` must send NOTICE_ENTRANCE, after the listeners. */
bool backend_sends_entrance(const Backend *backend, const JailSpec *spec);

/* Binds the spec's listeners here and sends them to the supervisor. */
MUST_CHECK bool launch_listen(const Launch *launch, Error *error);

/* Executes argv[0] with an empty environment and nothing open but what init needs and, unless it
 * is -1, `input` as LAUNCH_INPUT_FD. */
#define LAUNCH_INPUT_FD 5
bool launch_execute(const Launch *launch, const StringList *argv, int input, Error *error);

/* Executes the warden, which starts init after the words of `prefix`; that may be NULL. */
bool launch_warden(const Launch *launch, const StringList *prefix, Error *error);

/* The body of the set-up child. */
_Noreturn void launch_run(const Launch *launch, bool (*become)(const Launch *, Error *));
