#include "network/server/connection.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/platform.h"
#include "network/server/exchange.h"
#include "network/server/outcome.h"

#define STEPS_PER_TURN 32
#define GREETING_SECONDS 30
#define LINGER_SECONDS 5

/* Large reads are fast; small ones keep many stalled connections cheap. */
#define LARGE_READ ((size_t)128 << 10)
#define MOST_CONNECTIONS_WITH_LARGE_READS 16

static void destroy(Connection *connection)
{
    Server *server = connection->server;
    bool filled_buffers = connection->job.bytes_read + connection->job.bytes_written > LARGE_READ;
    connection_close_upstream(connection);
    exchange_free(connection);
    splice_release(&connection->sending);
    splice_release(&connection->receiving);
    stream_close(&connection->job);
    if (connection->timer)
        event_free(connection->timer);
    TAILQ_REMOVE(&server->connections, connection, link);
    server->connection_count--;
    free(connection);
    if (filled_buffers && server->connection_count == 0)
        platform_trim_heap();
}

static void wake(Connection *connection)
{
    event_active(connection->job.event, EV_WRITE, 0);
}

static void advance(Connection *connection)
{
    bool few = connection->server->connection_count <= MOST_CONNECTIONS_WITH_LARGE_READS;
    Progress progress = STEP_AGAIN;
    connection->parked = false;
    for (int i = 0; i < STEPS_PER_TURN && progress == STEP_AGAIN; i++) {
        connection->job.read_size = few ? LARGE_READ : STREAM_SMALL_READ;
        connection->upstream.read_size = connection->job.read_size;
        progress = connection->step(connection);
    }
    if (progress == STEP_END) {
        destroy(connection);
    } else if (progress == STEP_AGAIN) {
        wake(connection);
    } else {
        stream_rest(&connection->job);
        stream_rest(&connection->upstream);
    }
}

static void on_socket(evutil_socket_t fd, short what, void *context)
{
    Connection *connection = context;
    Stream *stream = fd == connection->job.fd ? &connection->job : &connection->upstream;
    if (what & EV_READ)
        stream->readable = true;
    advance(connection);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    Connection *connection = context;
    connection->overdue = true;
    advance(connection);
}

void connection_accept(Server *server, int fd, const Endpoint *captured)
{
    if (server->connection_count >= server->most_connections || !socket_prepare(fd)) {
        close(fd);
        return;
    }
    Connection *connection = memory_alloc(sizeof *connection);
    connection->server = server;
    connection->upstream = STREAM_CLOSED;
    connection->target = *captured;
    connection->step = entrance_greet;
    connection->timer = evtimer_new(server->events, on_timer, connection);
    TAILQ_INSERT_TAIL(&server->connections, connection, link);
    server->connection_count++;
    if (stream_open(&connection->job, fd, server->events, on_socket, connection) &&
        connection->timer)
        connection_limit_time(connection, GREETING_SECONDS);
    else
        destroy(connection);
}

void connections_wake_parked(Server *server)
{
    for (Connection *connection = TAILQ_FIRST(&server->connections); connection;
         connection = TAILQ_NEXT(connection, link))
        if (connection->parked)
            wake(connection);
}

void connections_end_all(Server *server)
{
    for (Connection *next = TAILQ_FIRST(&server->connections); next;) {
        Connection *connection = next;
        next = TAILQ_NEXT(connection, link);
        destroy(connection);
    }
}

Progress connection_go(Connection *connection, Step step)
{
    connection->step = step;
    return STEP_AGAIN;
}

Progress connection_park(Connection *connection)
{
    connection->parked = true;
    return STEP_WAIT;
}

Progress connection_await(Connection *connection, Stream *stream)
{
    stream_flush(stream);
    if (stream->ended || connection->overdue)
        return STEP_END;
    return stream_fill(stream) ? STEP_AGAIN : STEP_WAIT;
}

void connection_limit_time(Connection *connection, int seconds)
{
    connection->overdue = false;
    if (seconds > 0)
        evtimer_add(connection->timer, &(struct timeval){.tv_sec = seconds});
    else
        evtimer_del(connection->timer);
}

/* Closing with bytes unread would reset the connection, and the job could lose the end of a reply.
 */
static Progress linger(Connection *connection)
{
    queue_drop(&connection->job.in, connection->job.in.size);
    return connection_await(connection, &connection->job);
}

static Progress send_the_rest(Connection *connection)
{
    stream_finish(&connection->job);
    if (!connection->job.shut)
        return STEP_WAIT;
    connection_limit_time(connection, LINGER_SECONDS);
    return connection_go(connection, linger);
}

Progress connection_finish(Connection *connection)
{
    connection_close_upstream(connection);
    return connection_go(connection, send_the_rest);
}

static Progress drain_and_reset_job(Connection *connection)
{
    if (!stream_drain(&connection->job) && !connection->overdue)
        return STEP_WAIT;
    stream_abort(&connection->job);
    return STEP_END;
}

Progress connection_reset_job(Connection *connection)
{
    connection_close_upstream(connection);
    connection_limit_time(connection, LINGER_SECONDS);
    return connection_go(connection, drain_and_reset_job);
}

static Progress drain_upstream(Connection *connection)
{
    return stream_drain(&connection->upstream) || connection->overdue ? STEP_END : STEP_WAIT;
}

Progress connection_reset_upstream(Connection *connection)
{
    connection_limit_time(connection, LINGER_SECONDS);
    return connection_go(connection, drain_upstream);
}

bool connection_open_upstream(Connection *connection, int fd)
{
    return stream_open(&connection->upstream, fd, connection->server->events, on_socket,
                       connection);
}

void connection_close_upstream(Connection *connection)
{
    Stream *upstream = &connection->upstream;
    metering_end(connection);
    outcome_closed(connection);
    if (upstream->bytes_written > 0 || upstream->bytes_read > 0)
        reporter_traffic(&connection->server->reporter, &connection->target,
                         upstream->bytes_written, upstream->bytes_read);
    if (connection->job.reset && upstream->fd >= 0)
        stream_abort(upstream);
    else
        stream_close(upstream);
}
