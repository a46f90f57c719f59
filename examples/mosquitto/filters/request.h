/* Reads the filter that a client asks for. These two ask for the same messages of orders/#:
 *
 *   the topic filter  $filter=/total > 100/$/orders/#
 *   the topic filter  orders/#  with the user property  filter: /total > 100
 *
 * The broker has already put any mount point before the topic filter, so `$filter=` need not stand at its start. */
#ifndef REQUEST_H
#define REQUEST_H

#include "broker.h"

/* A client that subscribes to this is told why its filters are refused. */
#define ERRORS_TOPIC "$xsieve/errors"

struct request {
  /* The topic filter without the part that holds the expression. */
  char *topic;
  /* NULL if there is no filter. */
  char *expression;
  bool is_in_topic;
};

/* Takes the user property too, while the broker handles a SUBSCRIBE. Returns what is wrong, or NULL. Either way, free
 * the request. */
const char *request_read(struct request *request, const struct mosquitto *client, const char *topic);
void request_free(struct request *request);

/* Whether the topic filter is ERRORS_TOPIC, under any mount point. */
bool is_errors_topic(const char *topic);

#endif
