/* Finds the subscriptions of one session that match a topic, in the order in which the broker visits them.
 *
 * At each level of its tree the broker tries the topic's own word, then `+`, then `#`, and it goes down before it looks
 * at the level itself. So for the topic a/b the order is  a/b/#  a/b  a/+/#  a/+  a/#  +/b/#  +/b  +/+/#  +/+  +/#  #.
 * The search spells out these candidates and looks each up in the sorted subscriptions. It gives up on a prefix that
 * none starts with, so a client's other subscriptions add next to nothing to the work. */
#include "sessions.h"

#include <stdlib.h>
#include <string.h>

#include "text.h"

static void add(struct overlap *overlap, const struct subscription *subscription) {
  overlap->list = with_room(overlap->list, overlap->count, &overlap->capacity, sizeof *overlap->list);
  overlap->list[overlap->count++] = subscription;
  overlap->has_expression |= subscription_has_expression(subscription);
  overlap->may_be_skipped |= is_shared(subscription->name) || subscription->options & MQTT_SUB_OPT_NO_LOCAL;
}

static void add_equal(struct session *session, const char *candidate) {
  size_t index = session_search(session, candidate, "");
  for (; index < session->count && text_equals(without_group(session->subscriptions[index]->name), candidate); index++)
    add(&session->overlap, session->subscriptions[index]);
}

static bool has_prefix(const struct session *session, const char *prefix) {
  size_t index = session_search(session, prefix, "");
  return index < session->count && text_starts_with(without_group(session->subscriptions[index]->name), prefix);
}

/* The candidate so far ends at `end`, and stands for the levels of the topic before `rest`. */
static void descend(struct session *session, char *candidate, char *end, const char *rest) {
  size_t length = strcspn(rest, "/");
  /* A wildcard at the start takes no topic that starts with `$`. */
  bool takes_wildcards = end > candidate || *rest != '$';
  for (int is_plus = 0; is_plus <= takes_wildcards; is_plus++) {
    char *after = is_plus ? mempcpy(end, "+", 1) : mempcpy(end, rest, length);
    if (rest[length]) {
      strcpy(after, "/");
      if (has_prefix(session, candidate)) descend(session, candidate, after + 1, rest + length + 1);
    } else {
      strcpy(after, "/#"), add_equal(session, candidate);
      strcpy(after, ""), add_equal(session, candidate);
    }
  }
  if (takes_wildcards) strcpy(end, "#"), add_equal(session, candidate);
}

void overlap_clear(struct overlap *overlap) {
  free(overlap->topic);
  *overlap = (struct overlap){.list = overlap->list, .capacity = overlap->capacity};
}

const struct overlap *overlap_find(struct session *session, const char *topic, bool is_any_match) {
  struct overlap *overlap = &session->overlap;
  if (text_equals(overlap->topic, topic)) return overlap;
  overlap_clear(overlap);
  if (is_any_match && session->count == 1) {
    add(overlap, session->subscriptions[0]);
    return overlap;
  }
  /* An empty level may become a `+`. */
  char *candidate = allocated(malloc(2 * strlen(topic) + sizeof "+/#"));
  descend(session, candidate, candidate, topic);
  free(candidate);
  overlap->topic = text_copy(topic);
  return overlap;
}
