/* A mirror of each client's subscriptions, with their filters.
 *
 * A client that has subscribed to `a/#`, `$filter=/x/$/b` and `$filter=/y/$/b` has two subscriptions in the broker:
 *
 *   b     with the filters /x and /y, of which either lets a message pass
 *   a/#   with one filter that has no expression, and lets every message pass
 *
 * Subscriptions without an expression are mirrored too, because they may overlap those that have one. */
#ifndef SESSIONS_H
#define SESSIONS_H

#include "request.h"
#include "verdicts.h"

struct filter {
  struct filter *next;
  char *expression;
  uint32_t id;
  /* If so, the expression is part of the name under which the client subscribed, and only that name replaces it. */
  bool is_in_topic;
};

struct subscription {
  struct filter *filters;
  /* The topic filter as the client asked for it, and as the broker has it. See subscription_name(). */
  char *topic, *name;
  uint32_t identifier;
  uint8_t options;
  /* From journal_now(), or 0 if it was restored. */
  long long began;
};

/* The subscriptions of a session that match one topic. */
struct overlap {
  /* NULL if the list is not to be used again. */
  char *topic;
  const struct subscription **list;
  size_t count, capacity;
  bool has_expression;
  /* The broker skips a shared subscription when it is another member's turn, and one with No Local for the client's
   * own messages. */
  bool may_be_skipped;
};

struct session {
  struct session *next;
  /* Sorted by their names without any group, and then by their whole names. */
  struct subscription **subscriptions;
  size_t count, capacity, expression_count;
  /* For the last topic that the broker asked about. */
  struct overlap overlap;
  /* Its number in the engine, which shares the work of a message evenly among owners. */
  uint64_t owner;
  /* The serial of the last message that the broker asked about, and how often it asked. */
  uint64_t asked_about;
  size_t asked;
  /* A subscription that the broker may just have taken away, and how many the client had before. */
  struct subscription *in_doubt;
  int count_before_doubt;
  char client[];
};

struct sessions {
  struct verdicts *verdicts;
  /* A hash table by client id, with a power of two of buckets. */
  struct session **buckets;
  size_t bucket_count, count;
  uint64_t last_owner;
};

void sessions_start(struct sessions *sessions, struct verdicts *verdicts);
void sessions_free(struct sessions *sessions);
struct session *sessions_find(const struct sessions *sessions, const char *client);
struct session *sessions_find_or_add(struct sessions *sessions, const char *client);
void sessions_remove(struct sessions *sessions, struct session *session);

/* Calls `visit`, which may remove the session that it is given, for `count` buckets from `first`, wrapping around. */
typedef void session_visitor(struct session *session, void *context);
void sessions_visit(const struct sessions *sessions, size_t first, size_t count, session_visitor *visit, void *context);

/* The index at which such a subscription is, or would be. */
size_t session_search(const struct session *session, const char *topic_filter, const char *name);
struct subscription *session_find(const struct session *session, const char *name);
struct subscription *session_find_or_add(struct session *session, const char *topic, const char *name);
void session_remove(struct sessions *sessions, struct session *session, struct subscription *subscription);

/* The filter that the request would replace or end, or NULL. It also gives that filter's subscription. */
struct filter *session_find_filter(const struct session *session, const struct request *request,
                                   struct subscription **subscription);
/* Copies the filter's expression, and takes over its id. */
void session_add_filter(struct session *session, struct subscription *subscription, struct filter filter);
void session_remove_filter(struct sessions *sessions, struct session *session, struct subscription *subscription,
                           struct filter *filter);

/* The name under which the broker is to hold the request's subscription, to free(). */
char *subscription_name(const struct request *request);
bool subscription_has_expression(const struct subscription *subscription);

/* The topic filter without any `$share/GROUP/`. */
const char *without_group(const char *topic);
static inline bool is_shared(const char *topic) { return without_group(topic) != topic; }

/* overlap.c. `is_any_match` promises that one of the mirrored subscriptions matches the topic. */
const struct overlap *overlap_find(struct session *session, const char *topic, bool is_any_match);
void overlap_clear(struct overlap *overlap);

#endif
