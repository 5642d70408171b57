/* The network of a job that has no namespace of its own.
 *
 * A container forbids taking a descriptor from another process. So the broker makes each of the
 * job's sockets and keeps a copy until it is connected or listens; bind(), connect() and listen()
 * happen on that copy, with an address that the broker has checked. A datagram socket could name
 * any address in sendmsg(), so it is shut for sending unless Landlock watches it; see udp.c. */
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "jail/init/linux/broker.h"

typedef struct {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
        struct sockaddr_storage storage;
    };
    socklen_t size;
} Address;

typedef struct {
    struct in6_addr address; /* IPv4 in its mapped form */
    uint16_t port;
} Endpoint;

/* The broker's copy of a socket. */
typedef struct {
    int fd; /* -1 once it is given up */
    ino_t inode;
    int family;
    int type;
    bool bound;
} Held;

/* A socket of the job that listens or, with UDP, is bound. */
typedef struct {
    ino_t inode;
    int udp_family; /* 0 for a listener */
    Endpoint local; /* for UDP */
} Receiver;

/* Each relay is a Unix socket that leads to the job, and a connected UDP socket. */
#define MOST_RELAYS 1024

typedef struct {
    int events; /* readable when relays_pass() has work */
    size_t count;
    int ends[MOST_RELAYS][2];
    Endpoint own_servers[MOST_RELAYS]; /* with port 0 for the resolver */
} Relays;

typedef struct {
    dev_t device;
    ino_t inode;
} FileId;

typedef struct Sockets {
    Arena arena;
    LIST(Held) held;
    size_t most_held;  /* the rest of the broker's descriptors are for its work */
    size_t next_sweep; /* at this many, the copies of closed sockets are looked for */
    bool on_any_address[2]
                       [UINT16_MAX + 1]; /* by being UDP, and by port: as the job last bound it */
    LIST(Receiver) receivers;            /* what the job has made, whether or not it still exists */
    LIST(FileId) files;
    LIST(Address) abstract_names;
    Relays relays;
} Sockets;

Sockets *sockets_create(Arena *arena, Error *error);                        /* NULL on failure */
const Receiver *sockets_find_receiver(const Sockets *sockets, ino_t inode); /* or NULL */

/* connect() that never blocks the broker: CALL_LATER where the job would wait. With `to_the_end`,
 * also where it would be told EINPROGRESS. */
long held_connect(const Held *held, const Address *address, bool to_the_end);

bool held_has_name(const Held *held, const Address *address); /* for IP, that port */
bool held_is_v6_only(const Held *held);
bool held_is_udp(const Held *held);
bool address_equal(const Address *left, const Address *right);

/* Results are those of a service. */
long inet_bind(const Call *call, const Held *held, const Address *address);
long inet_connect(const Call *call, const Held *held, const Address *address);
long udp_bind(Sockets *sockets, const Held *held, const Endpoint *endpoint);
long udp_send(const Call *call, Held *unbound /* or NULL */, ino_t inode, const Address *address);
long unix_bind(const Call *call, const Held *held, const Address *address);
long unix_connect(const Call *call, const Held *held, const Address *address);

MUST_CHECK bool relays_open(Relays *relays, Error *error);

/* Replaces the socket that the call connects with one that leads to `server`. */
long relays_add(const Call *call, const Held *held, const Endpoint *server, bool is_own);
bool relays_hold(const Relays *relays, ino_t inode);
void relays_pass(Sockets *sockets);
