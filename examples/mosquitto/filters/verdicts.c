#include "verdicts.h"

#include <stdlib.h>
#include <string.h>

#include "text.h"

/* Any client may write a filter, and the broker has one thread, so these defaults are below the engine's own. */
#define WORK_BUDGET 1000000
#define MAX_EXPRESSION_BYTES 4096

bool verdicts_start(struct verdicts *verdicts, xsieve_options options, struct tally *tally) {
  if (!options.work_budget) options.work_budget = WORK_BUDGET;
  if (!options.max_expression_bytes) options.max_expression_bytes = MAX_EXPRESSION_BYTES;
  *verdicts = (struct verdicts){.engine = xsieve_engine_new_with(&options, sizeof options), .tally = tally, .used = 1};
  if (verdicts->engine && xsieve_prepare(verdicts->engine) == XSIEVE_OK)
    verdicts->matcher = xsieve_matcher_new(verdicts->engine);
  if (!verdicts->matcher) log_line(MOSQ_LOG_ERR, "%s", xsieve_last_error());
  return verdicts->matcher;
}

void verdicts_free(struct verdicts *verdicts) {
  verdicts_forget(verdicts);
  xsieve_matcher_free(verdicts->matcher);
  xsieve_engine_free(verdicts->engine);
  free(verdicts->by_id);
  free(verdicts->warning);
}

void verdicts_tick(struct verdicts *verdicts) {
  tally_measure(verdicts->tally, verdicts->engine);
  if (verdicts->warning) log_line(MOSQ_LOG_WARNING, "%s", verdicts->warning);
  free(verdicts->warning);
  verdicts->warning = NULL;
}

static uint32_t take_id(struct verdicts *verdicts) {
  uint32_t id = verdicts->free;
  if (id != NO_FILTER) return verdicts->free = verdicts->by_id[id].next_free, id;
  verdicts->by_id = with_room(verdicts->by_id, verdicts->used, &verdicts->capacity, sizeof *verdicts->by_id);
  return verdicts->used++;
}

static void release_id(struct verdicts *verdicts, uint32_t id) {
  verdicts->by_id[id].next_free = verdicts->free;
  verdicts->free = id;
}

const char *verdicts_add(struct verdicts *verdicts, const char *expression, const char *topic_filter,
                         const char *client, uint64_t owner, uint32_t *id) {
  bool has_map;
  if (xsieve_has_map(verdicts->engine, expression, &has_map) != XSIEVE_OK) return xsieve_last_error();
  if (has_map) return "a filter passes whole messages, with the fields that `! map{...}` leaves out; remove the map";
  /* With its topic as its scope, a filter adds no work to the messages of other topics. */
  const char *scope = strpbrk(topic_filter, "+#") ? NULL : topic_filter;
  xsieve_entry entry = {.xpath = expression, .scope = scope, .owner = owner, .id = take_id(verdicts)};
  verdicts->by_id[entry.id] = (struct verdict){.client = client};
  verdicts_forget(verdicts);
  if (xsieve_subscribe(verdicts->engine, &entry, id) == XSIEVE_OK) return NULL;
  release_id(verdicts, entry.id);
  /* The text starts with the id, which means nothing to a client. */
  const char *error = xsieve_last_error(), *colon = strstr(error, ": ");
  return colon && text_starts_with(error, "subscription ") ? colon + strlen(": ") : error;
}

void verdicts_remove(struct verdicts *verdicts, uint32_t id) {
  if (id == NO_FILTER) return;
  xsieve_remove(verdicts->engine, id);
  release_id(verdicts, id);
}

void verdicts_forget(struct verdicts *verdicts) {
  if (!verdicts->topic) return;
  message_free(&verdicts->message);
  free(verdicts->topic), free(verdicts->payload);
  verdicts->topic = NULL;
}

static void keep(struct verdicts *verdicts, struct message message) {
  verdicts_forget(verdicts);
  verdicts->payload = allocated(malloc(message.length + 1));
  if (message.length) memcpy(verdicts->payload, message.payload, message.length);
  message.payload = verdicts->payload;
  message.properties[0].value = verdicts->topic = text_copy(message.properties[0].value);
  verdicts->message = message;
}

static void mark(struct verdicts *verdicts, const uint32_t *ids, size_t count) {
  for (size_t index = 0; index < count; index++) verdicts->by_id[ids[index]].wanted = verdicts->serial;
}

static bool holds(const uint32_t *ids, size_t count, uint32_t id) {
  while (count > 0 && ids[count - 1] != id) count--;
  return count > 0;
}

bool answer_wants(const struct answer *answer, uint32_t id) {
  return answer->failure || holds(answer->matches, answer->match_count, id) ||
         holds(answer->undecided, answer->undecided_count, id);
}

struct answer verdicts_match_aside(struct verdicts *verdicts, const struct mosquitto_evt_acl_check *delivery) {
  struct message message = message_read(delivery->topic, delivery->payload, delivery->payloadlen, delivery->properties);
  xsieve_matcher_set_scope(verdicts->matcher, delivery->topic);
  struct answer answer = message_match(&message, verdicts->matcher, verdicts->tally);
  message_free(&message);
  return answer;
}

void verdicts_update(struct verdicts *verdicts, const struct mosquitto_evt_acl_check *delivery) {
  struct message message = message_read(delivery->topic, delivery->payload, delivery->payloadlen, delivery->properties);
  if (verdicts->topic && message_equals(&message, &verdicts->message)) {
    message_free(&message);
    return;
  }
  keep(verdicts, message);
  xsieve_matcher_set_scope(verdicts->matcher, verdicts->topic);
  struct answer answer = message_match(&verdicts->message, verdicts->matcher, verdicts->tally);
  verdicts->serial++;
  verdicts->is_all_undecided = answer.failure;
  mark(verdicts, answer.matches, answer.match_count);
  mark(verdicts, answer.undecided, answer.undecided_count);

  if (verdicts->warning) return;
  const char *topic = verdicts->topic;
  if (answer.failure)
    verdicts->warning = text_format("every filter is undecided, and passes a message on %s: %s", topic, answer.failure);
  else if (answer.undecided_count)
    verdicts->warning = text_format("%zu filter(s) undecided, such as one of client %s, pass a message on %s",
                                    answer.undecided_count, verdicts->by_id[answer.undecided[0]].client, topic);
}
