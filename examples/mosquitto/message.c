#include "message.h"

#include <stdlib.h>
#include <string.h>

#include "text.h"

#define TOPIC "topic"
static const char CONTENT_TYPE[] = "content-type", RESPONSE_TOPIC[] = "response-topic";

/* Mosquitto 2.1 takes them from its own allocator. */
void property_value_free(const void *value) { (broker_is_2_0() ? free : mosquitto_free)((void *)value); }

/* Mosquitto 2.1 gives NULL for an empty name or value. */
static xsieve_property property(const char *name, const char *value) {
  return (xsieve_property){name, name ? strlen(name) : 0, value, value ? strlen(value) : 0};
}

static void free_property(xsieve_property property) {
  if (property.name != CONTENT_TYPE && property.name != RESPONSE_TOPIC) property_value_free(property.name);
  property_value_free(property.value);
}

static void read_property(struct message *message, const mosquitto_property *from) {
  char *name = NULL, *value = NULL;
  int identifier = mosquitto_property_identifier(from);
  if (identifier == MQTT_PROP_USER_PROPERTY) {
    message->is_whole = mosquitto_property_read_string_pair(from, identifier, &name, &value, false);
  } else if (identifier == MQTT_PROP_CONTENT_TYPE || identifier == MQTT_PROP_RESPONSE_TOPIC) {
    name = (char *)(identifier == MQTT_PROP_CONTENT_TYPE ? CONTENT_TYPE : RESPONSE_TOPIC);
    message->is_whole = mosquitto_property_read_string(from, identifier, &value, false);
  } else {
    return;
  }
  if (!message->is_whole) return;
  /* The publisher must not add to $topic. */
  if (text_equals(name, TOPIC)) free_property(property(name, value));
  else message->properties[message->property_count++] = property(name, value);
}

struct message message_read(const char *topic, const void *payload, size_t length, const mosquitto_property *from) {
  size_t most = 1;
  for (const mosquitto_property *at = from; at; at = mosquitto_property_next(at)) most++;
  struct message message = {payload, length, allocated(malloc(most * sizeof *message.properties)), 1, true};
  message.properties[0] = property(TOPIC, topic);
  for (; from && message.is_whole; from = mosquitto_property_next(from)) read_property(&message, from);
  return message;
}

void message_free(struct message *message) {
  for (size_t index = 1; index < message->property_count; index++) free_property(message->properties[index]);
  free(message->properties);
}

bool message_equals(const struct message *left, const struct message *right) {
  if (!left->is_whole || !right->is_whole) return false;
  if (left->length != right->length || left->property_count != right->property_count) return false;
  for (size_t index = 0; index < left->property_count; index++) {
    const xsieve_property *one = &left->properties[index], *other = &right->properties[index];
    if (!text_equals(one->name, other->name) || !text_equals(one->value, other->value)) return false;
  }
  return left->length == 0 || memcmp(left->payload, right->payload, left->length) == 0;
}

struct answer message_match(const struct message *message, xsieve_matcher *matcher, struct tally *tally) {
  struct answer answer = {0};
  xsieve_status status = XSIEVE_INTERNAL_ERROR;
  if (message->is_whole)
    status = xsieve_match_with(matcher, message->payload, message->length, message->properties,
                               message->property_count, &answer.matches, &answer.match_count);
  /* A message past a limit may well hold what an expression asks for, so it is not taken as empty. */
  if (status == XSIEVE_BAD_MESSAGE && !xsieve_last_error_is_past_limit()) {
    tally->unparsed++;
    log_line(MOSQ_LOG_DEBUG, "%s, in a message on %s", xsieve_last_error(), message->properties[0].value);
    status = xsieve_match_with(matcher, NULL, XSIEVE_NO_MESSAGE, message->properties, message->property_count,
                               &answer.matches, &answer.match_count);
  }
  tally->messages++;
  if (status == XSIEVE_OK) return answer;
  tally->undecided++;
  if (status == XSIEVE_UNDECIDED) xsieve_undecided(matcher, &answer.undecided, &answer.undecided_count);
  else answer.failure = message->is_whole ? xsieve_last_error() : "the broker is out of memory";
  return answer;
}
