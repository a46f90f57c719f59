/* All clients' filters in one engine, and which of them want the message that the broker is now delivering. */
#ifndef VERDICTS_H
#define VERDICTS_H

#include "message.h"

/* No filter has this id. It wants no message. */
#define NO_FILTER 0

struct verdict {
  /* The `serial` of the last message that the filter wanted. */
  uint64_t wanted;
  /* The id of the filter's client, for the log. */
  const char *client;
  uint32_t next_free;
};

struct verdicts {
  xsieve_engine *engine;
  xsieve_matcher *matcher;
  struct tally *tally;
  /* By the filter's id. Those that are not in use form a list from `free`. */
  struct verdict *by_id;
  size_t capacity;
  uint32_t used, free;

  /* The message that was last matched, with copies of its topic and payload. `topic` is NULL once it is forgotten. */
  struct message message;
  char *topic, *payload;
  /* It counts the messages that have been matched. */
  uint64_t serial;
  bool is_all_undecided;

  /* A line for the log. Logging can itself deliver a message, so it waits for verdicts_tick(). */
  char *warning;
};

/* Logs the cause, and returns false, if the engine refuses the options. Either way, free the verdicts. */
bool verdicts_start(struct verdicts *verdicts, xsieve_options options, struct tally *tally);
void verdicts_free(struct verdicts *verdicts);
void verdicts_tick(struct verdicts *verdicts);

/* Returns why the expression is refused, or NULL. `client` must outlast the filter. */
const char *verdicts_add(struct verdicts *verdicts, const char *expression, const char *topic_filter,
                         const char *client, uint64_t owner, uint32_t *id);
/* The other filters keep their verdicts, so this may be called in the middle of a delivery. */
void verdicts_remove(struct verdicts *verdicts, uint32_t id);

/* Matches the message, unless it equals the last one. */
void verdicts_update(struct verdicts *verdicts, const struct mosquitto_evt_acl_check *delivery);
/* Makes the next update match its message, whatever it holds. delivery.c says why this must not be called between two
 * questions about one message. */
void verdicts_forget(struct verdicts *verdicts);

/* Matches a message, and leaves the verdicts on the last one as they are. */
struct answer verdicts_match_aside(struct verdicts *verdicts, const struct mosquitto_evt_acl_check *delivery);
bool answer_wants(const struct answer *answer, uint32_t id);

/* An undecided filter wants the message. Its client can discard one too many, but would never learn of one too few. */
static inline bool verdicts_want(const struct verdicts *verdicts, uint32_t id) {
  return id != NO_FILTER && (verdicts->by_id[id].wanted == verdicts->serial || verdicts->is_all_undecided);
}

#endif
