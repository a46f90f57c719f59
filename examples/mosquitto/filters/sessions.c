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
  while (session->count) session_remove(sessions, session, session->subscriptions[session->count - 1]);
  struct session **link = bucket_of(sessions, session->client);
  while (*link != session) link = &(*link)->next;
  *link = session->next;
  sessions->count--;
  overlap_clear(&session->overlap);
  free(session->overlap.list), free(session->subscriptions), free(session);
}

void sessions_visit(const struct sessions *sessions, size_t first, size_t count, session_visitor *visit,
                    void *context) {
  for (size_t index = first; count-- > 0; index++)
    for (struct session *at = sessions->buckets[index & (sessions->bucket_count - 1)], *next; at; at = next)
      next = at->next, visit(at, context);
}

static int compare(const struct subscription *subscription, const char *topic_filter, const char *name) {
  int order = strcmp(without_group(subscription->name), topic_filter);
  return order ? order : strcmp(subscription->name, name);
}

size_t session_search(const struct session *session, const char *topic_filter, const char *name) {
  size_t low = 0;
  for (size_t high = session->count; low < high;) {
    size_t middle = low + (high - low) / 2;
    if (compare(session->subscriptions[middle], topic_filter, name) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}

static size_t index_of(const struct session *session, const char *name) {
  return session_search(session, without_group(name), name);
}

struct subscription *session_find(const struct session *session, const char *name) {
  size_t index = index_of(session, name);
  bool is_found = index < session->count && text_equals(session->subscriptions[index]->name, name);
  return is_found ? session->subscriptions[index] : NULL;
}

struct subscription *session_find_or_add(struct session *session, const char *topic, const char *name) {
  struct subscription *subscription = session_find(session, name);
  if (subscription) return subscription;
  subscription = allocated(malloc(sizeof *subscription));
  *subscription = (struct subscription){.topic = text_copy(topic), .name = text_copy(name)};
  session->subscriptions = with_room(session->subscriptions, session->count, &session->capacity, sizeof subscription);
  size_t index = index_of(session, name);
  struct subscription **place = &session->subscriptions[index];
  memmove(place + 1, place, (session->count++ - index) * sizeof *place);
  return *place = subscription;
}

void session_remove(struct sessions *sessions, struct session *session, struct subscription *subscription) {
  while (subscription->filters) session_remove_filter(sessions, session, subscription, subscription->filters);
  size_t index = index_of(session, subscription->name);
  struct subscription **place = &session->subscriptions[index];
  memmove(place, place + 1, (--session->count - index) * sizeof *place);
  if (session->in_doubt == subscription) session->in_doubt = NULL;
  free(subscription->topic), free(subscription->name), free(subscription);
}

static struct filter *find_filter(const struct subscription *subscription, const struct request *request) {
  for (struct filter *filter = subscription->filters; filter; filter = filter->next)
    if (filter->is_in_topic == request->is_in_topic &&
        (!filter->is_in_topic || text_equals(filter->expression, request->expression)))
      return filter;
  return NULL;
}

/* A shared subscription's name depends on its expression, which an UNSUBSCRIBE need not give. */
struct filter *session_find_filter(const struct session *session, const struct request *request,
                                   struct subscription **subscription) {
  const char *topic_filter = without_group(request->topic);
  for (size_t index = session_search(session, topic_filter, ""); index < session->count; index++) {
    *subscription = session->subscriptions[index];
    if (!text_equals(without_group((*subscription)->name), topic_filter)) break;
    if (text_equals((*subscription)->topic, request->topic) && find_filter(*subscription, request))
      return find_filter(*subscription, request);
  }
  *subscription = NULL;
  return NULL;
}

void session_add_filter(struct session *session, struct subscription *subscription, struct filter filter) {
  filter.next = subscription->filters;
  filter.expression = text_copy(filter.expression);
  subscription->filters = allocated(malloc(sizeof filter));
  *subscription->filters = filter;
  session->expression_count += filter.expression != NULL;
  overlap_clear(&session->overlap);
}

void session_remove_filter(struct sessions *sessions, struct session *session, struct subscription *subscription,
                           struct filter *filter) {
  struct filter **link = &subscription->filters;
  while (*link != filter) link = &(*link)->next;
  *link = filter->next;
  session->expression_count -= filter->expression != NULL;
  overlap_clear(&session->overlap);
  session->asked = 0;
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
