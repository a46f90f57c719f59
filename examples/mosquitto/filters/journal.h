/* Keeps the mirror of subscriptions in a file, since the broker saves a subscription without its filter.
 *
 * Each change appends a line with the whole state of one subscription, and the last line for it counts:
 *
 *   ENDED  CLIENT  TOPIC     NAME      OPTIONS  IDENTIFIER  FILTER...
 *   0      ann     orders/#  orders/#  1        0           p/total > 100
 *
 * Tabs part the fields, which are percent-encoded. A filter starts with `t` if it came in the topic, `p` if in a
 * property, and is `-` if it has no expression.
 *
 * After a crash the broker goes back to its last save, which may hold subscriptions that have ended since. They must
 * not come back unfiltered. So the end of one only sets ENDED to the time in milliseconds, and its line stays until the
 * broker has saved again. One that began after the last save needs no such line. Reading gives all that may exist,
 * and restore.c finds out which do. */
#ifndef JOURNAL_H
#define JOURNAL_H

#include "config.h"
#include "sessions.h"

#include <stdio.h>

struct journal {
  /* NULL if the broker does not save its sessions. Nothing is written then. */
  char *path;
  /* The broker's own file, or NULL if a plugin saves for it. */
  char *database;
  /* NULL until the first rewrite, and from a failed write until the next rewrite. */
  FILE *file;
  long rewritten_bytes;
  bool needs_sync, has_complained;
};

/* The time in milliseconds, by the clock that dates files. */
long long journal_now(void);

/* Finds the paths. Once it has them, it changes nothing. */
void journal_configure(struct journal *journal, const struct config *config, const char *state_file);
void journal_free(struct journal *journal);

/* Adds the file's subscriptions, with NO_FILTER as the id of each filter. Returns false, with the cause in the log, if
 * the file is there but cannot be read. */
bool journal_read(const struct journal *journal, struct sessions *sessions, bool *is_found);

/* Writes the subscription without the filter `skipped`, which may be NULL. Returns false if it is not safely kept. */
bool journal_write(struct journal *journal, const char *client, const struct subscription *subscription,
                   const struct filter *skipped);
/* Writes the end of the subscription, and takes it out of the mirror. */
void journal_end_subscription(struct journal *journal, struct sessions *sessions, struct session *session,
                              struct subscription *subscription);
void journal_end_session(struct journal *journal, struct sessions *sessions, struct session *session);

/* Writes the file anew, with the mirror and the ends that the broker has not saved. */
void journal_rewrite(struct journal *journal, const struct sessions *sessions);
/* Brings the file to the disk, and writes it anew if it has doubled or a write has failed. */
void journal_tick(struct journal *journal, const struct sessions *sessions);

#endif
