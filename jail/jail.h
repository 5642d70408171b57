/* A jail: a tree of processes under our init, confined by one back end. It runs any number of
 * commands. Nothing here blocks for long on the jail, and nothing that it says is trusted. */
#pragma once

#include <errno.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/list.h"
#include "base/process.h"

typedef enum {
    JAIL_BWRAP,
    JAIL_LANDLOCK,
    JAIL_SEATBELT,
    JAIL_NONE, /* our init and no confinement */
} JailBackend;

const char *jail_backend_name(JailBackend backend);

typedef enum {
    VIEW_HIDDEN,  /* can be neither read nor written */
    VIEW_READ,    /* read-only; of a link, the link itself */
    VIEW_WRITE,   /* writes reach `source` */
    VIEW_OVERLAY, /* `lowers` with writes kept in `upper`; read-only without one */
    VIEW_FROZEN,  /* what the view above shows at this path, but read-only */
    VIEW_SOCKET,  /* a Unix socket of the host that may be connected to */
} JailViewKind;

/* What the job finds at a path. The host is read-only where no view says otherwise. The longest
 * path wins, and of equal ones the last. Only bwrap has overlays and a `source` of its own.
 * A missing mount point is made, but never on the host; a rule on a missing path is skipped. */
typedef struct {
    JailViewKind kind;
    const char *path;   /* absolute and free of links */
    const char *source; /* on the host; NULL for `path` itself */
    StringList lowers;  /* topmost first */
    const char *upper;
    const char *work;
    bool own; /* a folder that the run made, so no socket in it is the host's */
    bool pin; /* for the back end: skipped if the path is missing */
} JailView;

typedef LIST(JailView) JailViewList;

/* A socket that the job can reach and whose other end is served from outside. */
typedef struct {
    const char *address; /* numeric */
    uint16_t port;       /* 0: any free one; ask getsockname() */
    bool datagram;
} JailListener;

typedef LIST(JailListener) JailListenerList;

/* The leading bytes of the loopback addresses that the stub resolver gives to names. */
#define JAIL_CAPTURED_NETWORK                                                                      \
    {                                                                                              \
        127, 78                                                                                    \
    }

/* What this host can give. */
typedef struct {
    const char *bwrap; /* its path, or NULL */
    bool namespaces;   /* bwrap can start */
    bool private_proc; /* and mount a /proc of its own */
    bool overlays;
    bool privileged; /* real root: overlays follow renames, and keep trusted.* xattrs, not user.* */
    int landlock_abi; /* 0 for none */
    bool seccomp_listener;
    bool seatbelt;
    bool runs_no_job; /* the obstacle stops an unconfined one too */
    Error obstacle;   /* why the full jail cannot be had, with the fix; empty if it can */
} JailHost;

/* A quick probe starts no process and assumes that what it cannot see works. A thorough one tries
 * each thing: it is for `doctor`, for choosing a weaker jail and for explaining a failed start.
 * `bwrap` is the program to use, or NULL to search $PATH. */
JailHost jail_probe(Arena *arena, const char *bwrap, const StringList *distrusted_folders,
                    bool thorough);

/* What a back end leaves open on a host, for the report. Each note may be NULL. */
typedef struct {
    bool weaker;
    const char *by;
    const char *note;
} JailClaim;

typedef struct {
    JailClaim filesystem, network, processes;
} JailClaims;

typedef struct {
    JailBackend backend;
    JailHost host;
    const char *scratch; /* an empty folder of the run for the back end; the caller removes it */
    JailViewList views;
    JailListenerList listeners;
    Placement placement; /* entered before anything else runs */
    bool allow_nested_user_namespaces;
    bool allow_all_unix_sockets;
    bool allow_local_binding;
    bool allow_apple_events;
    bool weaker_network_isolation;
    StringList mach_services;
    StringList preference_domains;
    /* Without a network namespace, connections to these ports of the loopback and to
     * JAIL_CAPTURED_NETWORK go to the first listener, after a line "@TOKEN ADDRESS PORT", and DNS
     * queries go to the first datagram listener. NULL: they are refused. */
    const char *capture_token;
    IntList host_ports;
    bool with_outside; /* jail_open_outside() will be called */
} JailSpec;

/* Pure; reads only `backend`, `host` and the switches. */
JailClaims jail_claims(Arena *arena, const JailSpec *spec);

/* Fails as jail_start() would on views that the back end cannot give. */
MUST_CHECK bool jail_check_views(Arena *arena, const JailSpec *spec, Error *error);

typedef struct Jail Jail;

/* Returns once init says that every protection is in place. NULL on failure, with nothing left
 * running. The tree dies when this process does. */
Jail *jail_start(Arena *arena, const JailSpec *spec, Error *error);

/* A second init, unconfined but in the same placement, that sees the host with the jail's view at
 * `workspace`: for commands that the caller excluded from the sandbox. */
Jail *jail_open_outside(Arena *arena, Jail *jail, const char *workspace, Error *error);

/* Hands over the bound, listening sockets, in the order of `spec->listeners`. */
IntList jail_take_listeners(Jail *jail);

/* A host process from which every process of the jail descends. */
pid_t jail_root_pid(const Jail *jail);

/* Opens the jail's own /dev/shm; -1 if it has none. */
int jail_open_shared_memory(const Jail *jail);

#define JAIL_TERMINAL (-2)

typedef struct {
    uint32_t id;            /* chosen by the caller; not 0 */
    StringList argv;        /* argv[0] is looked up in the environment's PATH */
    StringList environment; /* all of it */
    const char *folder;
    int fds[3]; /* borrowed; JAIL_TERMINAL stands for a new pty, the controlling terminal */
    uint16_t rows, columns;
    bool track_tree;    /* JAIL_TO_TREE will be used; costs a process */
    bool has_file_mask; /* else it gets the umask of jail_start()'s caller */
    mode_t file_mask;
} JailCommand;

MUST_CHECK bool jail_run(Jail *jail, const JailCommand *command, Error *error);

typedef enum {
    JAIL_TO_GROUP, /* the command's process group */
    JAIL_TO_TREE,  /* all that the command started, daemons too */
    JAIL_TO_ALL,   /* every process but init; `id` is ignored */
} JailTarget;

/* SIGCONT follows, so that a stopped process gets the signal too. */
MUST_CHECK bool jail_signal(Jail *jail, uint32_t id, JailTarget target, int signal, Error *error);

typedef enum {
    JAIL_EVENT_NONE,     /* nothing more for now */
    JAIL_EVENT_TERMINAL, /* `fd` is the master side of the command's pty, now the caller's */
    JAIL_EVENT_EXITED,   /* `exit_code` as in a shell; 126 or 127 with `start_errno` */
    JAIL_EVENT_EMPTY, /* nothing is left of the tracked tree `id`; if 0, after JAIL_TO_ALL, of any
                       */
    JAIL_EVENT_CANCELLED, /* init got SIGTERM from outside, as from a CI runner */
    JAIL_EVENT_GONE,      /* init has ended or broke the protocol */
} JailEventKind;

/* The `start_errno` of a command whose folder cannot be entered. */
#define JAIL_NO_FOLDER ESTALE

typedef struct {
    JailEventKind kind;
    uint32_t id;
    int fd;
    int exit_code;
    int start_errno;
} JailEvent;

/* When the descriptor is readable, call jail_next_event(), which never blocks. */
int jail_event_fd(const Jail *jail);
JailEvent jail_next_event(Jail *jail);

/* Kills the tree without init's help and returns when no process of it can run again. */
MUST_CHECK bool jail_stop(Jail *jail, Error *error);
