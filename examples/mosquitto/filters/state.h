/* What the files of this folder share. filters.h says how they fit together. */
#ifndef STATE_H
#define STATE_H

#include "broker.h"

#include <pthread.h>

#include "filters.h"
#include "journal.h"

/* A SUBSCRIBE or UNSUBSCRIBE that this plugin has read, and that the access lists may still deny. */
struct pending {
  /* NULL if there is none. */
  struct session *session;
  struct request request;
  uint32_t filter_id;
};

struct filters {
  const struct options *options;
  struct tally *tally;
  pthread_t main_thread;
  /* NULL, or why clients cannot have filters. */
  const char *why_off;
  struct verdicts verdicts;
  struct sessions sessions;
  struct journal journal;
  struct pending pending;
  /* The filter of the subscription that was last granted, which is then offered the retained messages. */
  uint32_t newest_filter_id;
  /* Whether the last message that was matched is a retained one, which the broker offered to one client alone. */
  bool was_retained;
  bool has_found_journal, is_restored;
  /* The bucket at which the search for ended sessions goes on. */
  size_t next_bucket;
};

/* subscribe.c. The first two are the plugin's part of the broker's access checks. */
int subscribe_check(struct filters *filters, const struct mosquitto_evt_acl_check *check);
int unsubscribe_check(struct filters *filters, const struct mosquitto_evt_acl_check *check);
int on_subscribe(int event, void *event_data, void *user_data);
int on_unsubscribe(int event, void *event_data, void *user_data);
void pending_discard(struct filters *filters);
/* Finds out whether the broker has taken away the session's subscription that is in doubt. */
void settle_doubt(struct filters *filters, struct session *session, const struct mosquitto *client);

/* delivery.c */
int delivery_check(struct filters *filters, const struct mosquitto_evt_acl_check *check);

/* restore.c. The first runs at the start, and the second once the broker has its sessions. */
bool restore_read(struct filters *filters);
void restore_finish(struct filters *filters);

#endif
