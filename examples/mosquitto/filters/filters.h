/* Lets a client attach a filter to a subscription.
 *
 * Before the broker delivers or queues a message for a subscription, it asks its plugins whether the client may read
 * it. This plugin says no if the filter does not match, and otherwise has no opinion. So a filter can only take
 * messages away, and the broker itself still sees to access lists, QoS, properties, retained messages and queues.
 *
 *   request.c    reads the filter from a SUBSCRIBE
 *   subscribe.c  accepts or refuses it
 *   sessions.c   mirrors each client's subscriptions, with their filters
 *   verdicts.c   matches a message once against all filters
 *   delivery.c   answers the broker's question for one client, and overlap.c finds the subscriptions that it is about
 *   journal.c    keeps the mirror across restarts, and restore.c checks it against the broker's sessions
 *   position.c   makes sure that the broker asks this plugin before any other
 */
#ifndef FILTERS_H
#define FILTERS_H

#include "config.h"
#include "counters.h"
#include "options.h"

struct filters;

/* Returns false, with the cause in the log, if the broker must not start. *filters stays NULL if there is nothing to
 * run. Otherwise it must be stopped, even after a failure, and keeps pointers to the options and the tally. */
bool filters_start(struct filters **filters, mosquitto_plugin_id_t *plugin, const struct options *options,
                   const struct config *config, struct tally *tally);
void filters_stop(struct filters *filters);

/* Call this once a second. The first call comes after the broker has restored its sessions, and before any connects. */
void filters_tick(struct filters *filters);
void filters_reload(struct filters *filters, const struct config *config);

#endif
