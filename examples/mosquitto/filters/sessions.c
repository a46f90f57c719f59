#include "sessions.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "text.h"

#define FIRST_BUCKET_COUNT 16
#define SHARE "$share/"

static struct session **bucket_of(const struct sessions *sessions, const char *client) {
  return &sessions->buckets[text_hash(client) & (sessions->bucket_count - 1)];
}

static void insert(struct session *session, void *sessions) {
  struct session **bucket = bucket_of(sessions, session->client);
  session->next = *bucket;
  *bucket = session;
}

static void resize(struct sessions *sessions, size_t bucket_count) {
  struct sessions old = *sessions;
  sessions->buckets = allocated(calloc(bucket_count, sizeof *sessions->buckets));
  sessions->bucket_count = bucket_count;
  sessions_visit(&old, 0, old.bucket_count, insert, sessions);
  free(old.buckets);
}

void sessions_start(struct sessions *sessions, struct verdicts *verdicts) {
  *sessions = (struct sessions){.verdicts = verdicts};
  resize(sessions, FIRST_BUCKET_COUNT);
}

void sessions_free(struct sessions *sessions) {
  for (size_t index = 0; index < sessions->bucket_count; index++)
    while (sessions->buckets[index]) sessions_remove(sessions, sessions->buckets[index]);
  free(sessions->buckets);
}

struct session *sessions_find(const struct sessions *sessions, const char *client) {
  struct session *session = *bucket_of(sessions, client);
  while (session && strcmp(session->client, client) != 0) session = session->next;
  return session;
}

struct session *sessions_find_or_add(struct sessions *sessions, const char *client) {
  struct session *session = sessions_find(sessions, client);
  if (session) return session;
  if (2 * ++sessions->count > sessions->bucket_count) resize(sessions, 2 * sessions->bucket_count);
  session = allocated(calloc(1, sizeof *session + strlen(client) + 1));
  strcpy(session->client, client);
  session->owner = ++sessions->last_owner;
  insert(session, sessions);
  return session;
}

void sessions_remove(struct sessions *sessions, struct session *session) {
  while (session->subscriptions) session_remove(sessions, session, session->subscriptions);
  struct session **link = bucket_of(sessions, session->client);
  while (*link != session) link = &(*link)->next;
  *link = session->next;
  sessions->count--;
  free(session);
}

void sessions_visit(const struct sessions *sessions, size_t first, size_t count, session_visitor *visit,
                    void *context) {
  for (size_t index = first; count-- > 0; index++)
    for (struct session *at = sessions->buckets[index & (sessions->bucket_count - 1)], *next; at; at = next)
      next = at->next, visit(at, context);
}

/* At each level of its tree the broker tries the topic's own word, then `+`, then `#`, and it goes down before it
 * looks at the level itself. So for the topic a/b it visits  a/b/#  a/b  a/+  a/#  +/b  #  in that order. */
static int rank(char byte) { return byte == '\0' ? 256 : byte == '+' ? 257 : byte == '#' ? 258 : (unsigned char)byte; }

static bool is_visited_before(const char *left, const char *right) {
  while (*left && *left == *right) left++, right++;
  return rank(*left) < rank(*right);
}

struct subscription *session_find(const struct session *session, const char *name) {
  struct subscription *subscription = session->subscriptions;
  while (subscription && strcmp(subscription->name, name) != 0) subscription = subscription->next;
  return subscription;
}

struct subscription *session_find_or_add(struct session *session, const char *topic, const char *name) {
  struct subscription **link = &session->subscriptions;
  while (*link && is_visited_before((*link)->name, name)) link = &(*link)->next;
  if (*link && text_equals((*link)->name, name)) return *link;
  struct subscription *added = allocated(malloc(sizeof *added));
  *added = (struct subscription){.next = *link, .topic = text_copy(topic), .name = text_copy(name)};
  session->subscription_count++;
  return *link = added;
}

void session_remove(struct sessions *sessions, struct session *session, struct subscription *subscription) {
  while (subscription->filters) session_remove_filter(sessions, session, subscription, subscription->filters);
  struct subscription **link = &session->subscriptions;
  while (*link != subscription) link = &(*link)->next;
  *link = subscription->next;
  session->subscription_count--;
  if (session->in_doubt == subscription) session->in_doubt = NULL;
  free(subscription->topic), free(subscription->name), free(subscription);
}

struct filter *session_find_filter(const struct session *session, const struct request *request,
                                   struct subscription **subscription) {
  for (*subscription = session->subscriptions; *subscription; *subscription = (*subscription)->next) {
    if (strcmp((*subscription)->topic, request->topic) != 0) continue;
    for (struct filter *filter = (*subscription)->filters; filter; filter = filter->next)
      if (filter->is_in_topic == request->is_in_topic &&
          (!filter->is_in_topic || text_equals(filter->expression, request->expression)))
        return filter;
  }
  return NULL;
}

void session_add_filter(struct session *session, struct subscription *subscription, struct filter filter) {
  filter.next = subscription->filters;
  filter.expression = text_copy(filter.expression);
  subscription->filters = allocated(malloc(sizeof filter));
  *subscription->filters = filter;
  session->expression_count += filter.expression != NULL;
}

void session_remove_filter(struct sessions *sessions, struct session *session, struct subscription *subscription,
                           struct filter *filter) {
  struct filter **link = &subscription->filters;
  while (*link != filter) link = &(*link)->next;
  *link = filter->next;
  session->expression_count -= filter->expression != NULL;
  verdicts_remove(sessions->verdicts, filter->id);
  free(filter->expression), free(filter);
}

const char *without_group(const char *topic) {
  const char *slash = *topic == '$' && text_starts_with(topic, SHARE) ? strchr(topic + strlen(SHARE), '/') : NULL;
  return slash ? slash + 1 : topic;
}

/* The broker offers a message to one member of a shared group, and to no other if that one declines. Members with
 * different filters would so lose each other's messages. Each expression therefore has a group of its own, as in
 * $share/workers:0123456789abcdef/jobs. */
char *subscription_name(const struct request *request) {
  const char *topic = request->topic, *rest = without_group(topic);
  if (rest == topic || !request->expression) return text_copy(topic);
  return text_format("%.*s:%016" PRIx64 "/%s", (int)(rest - 1 - topic), topic, text_hash(request->expression), rest);
}

bool subscription_has_expression(const struct subscription *subscription) {
  const struct filter *filter = subscription->filters;
  while (filter && !filter->expression) filter = filter->next;
  return filter;
}
