/* Connected UDP. The job may hold no UDP socket that can send, so it gets a Unix socket in its
 * place, and the broker carries the packets to the stub resolver or the job's own server. */
#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/fd.h"
#include "jail/init/linux/endpoints.h"

#define MOST_PACKET 65535

bool relays_open(Relays *relays, Error *error)
{
    for (size_t i = 0; i < MOST_RELAYS; i++)
        relays->ends[i][0] = relays->ends[i][1] = -1;
    relays->events = epoll_create1(EPOLL_CLOEXEC);
    return relays->events >= 0 || error_errno(error, "cannot make an epoll set");
}

/* A child of init may hold a copy for a moment, so closing alone might not stop the events. */
static void drop(Relays *relays, size_t slot)
{
    relays->count--;
    for (size_t end = 0; end < 2; end++) {
        epoll_ctl(relays->events, EPOLL_CTL_DEL, relays->ends[slot][end], NULL);
        fd_close(&relays->ends[slot][end]);
    }
}

static bool watch(const Relays *relays, size_t slot, size_t end)
{
    struct epoll_event event = {.events = EPOLLIN, .data.u64 = slot * 2 + end};
    return epoll_ctl(relays->events, EPOLL_CTL_ADD, relays->ends[slot][end], &event) == 0;
}

static int connect_udp(const Endpoint *server)
{
    const Address address = endpoint_address(server, endpoint_is_v4(server) ? AF_INET : AF_INET6);
    AUTO_FD int fd = socket(address.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return fd >= 0 && connect(fd, &address.any, address.size) == 0 ? fd_take(&fd) : -1;
}

bool relays_hold(const Relays *relays, ino_t inode)
{
    for (size_t slot = 0; slot < MOST_RELAYS; slot++) {
        struct stat status;
        int fd = relays->ends[slot][1];
        if (fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == inode)
            return true;
    }
    return false;
}

long relays_add(const Call *call, const Held *held, const Endpoint *server, bool is_own)
{
    Relays *relays = &call->state->sockets->relays;
    size_t slot = 0;
    while (slot < MOST_RELAYS && relays->ends[slot][0] >= 0)
        slot++;
    if (slot == MOST_RELAYS)
        return -ENOBUFS;
    relays->own_servers[slot] = is_own ? *server : (Endpoint){0};
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return -errno;
    AUTO_FD int theirs = pair[1];
    int *ends = relays->ends[slot];
    relays->count++;
    ends[0] = pair[0];
    ends[1] = connect_udp(server);
    if (ends[1] < 0 || fcntl(theirs, F_SETFL, fcntl(held->fd, F_GETFL)) < 0 ||
        !watch(relays, slot, 0) || !watch(relays, slot, 1)) {
        int cause = errno;
        drop(relays, slot);
        return -cause;
    }
    long placed = call_give_fd(call, theirs, (int)call->args[0], true);
    return placed < 0 ? placed : 0;
}

/* A port that the job has given up may be the host's by now. */
static bool may_send(const Sockets *sockets, size_t slot)
{
    const Endpoint *server = &sockets->relays.own_servers[slot];
    return server->port == 0 || server_at(sockets, SOCK_DGRAM, server) == SERVED_BY_JOB;
}

void relays_pass(Sockets *sockets)
{
    Relays *relays = &sockets->relays;
    struct epoll_event event;
    if (epoll_wait(relays->events, &event, 1, 0) != 1)
        return;
    size_t slot = event.data.u64 / 2;
    size_t from = event.data.u64 % 2;
    char packet[MOST_PACKET];
    ssize_t size = recv(relays->ends[slot][from], packet, sizeof packet, MSG_DONTWAIT);
    if (size > 0 && (from == 1 || may_send(sockets, slot)))
        send(relays->ends[slot][1 - from], packet, (size_t)size, MSG_DONTWAIT | MSG_NOSIGNAL);
    else if (size == 0 || (size < 0 && errno != EAGAIN))
        drop(relays, slot);
}
