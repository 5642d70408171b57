/* Decides on a connection's target. Nothing is looked up or dialled before this has passed. */
#include "network/server/outcome.h"

static Progress decide(Connection *connection)
{
    Server *server = connection->server;
    const Endpoint *target = &connection->target;
    Verdict verdict = verdict_on_endpoint(server, target);
    if (verdict.kind == VERDICT_OPEN) {
        verdict_ask(server, target);
        return connection_park(connection);
    }
    if (verdict.kind == VERDICT_REFUSED) {
        AUTO_ARENA Arena arena = {0};
        return outcome_refused(connection,
                               (Refusal){HTTP_FORBIDDEN, verdict.reason,
                                         verdict_remedy(&arena, server, &verdict, target)});
    }
    connection->held_to_urls = verdict.kind == VERDICT_ALLOWED_BY_URL;
    connection->scrutiny = verdict_scrutiny(server, target, verdict.kind);
    connection->server_name = target->host;
    connection->unrecorded = true;
    return connection_go(connection, connection->then);
}

Progress admission_begin(Connection *connection, Step then)
{
    connection->then = then;
    connection_limit_time(connection, 0);
    return connection_go(connection, decide);
}
