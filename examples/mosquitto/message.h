/* An MQTT message as expressions see it. */
#ifndef MESSAGE_H
#define MESSAGE_H

#include "broker.h"

#include <xsieve.h>

#include "counters.h"

/* It borrows the topic and the payload, and owns the other properties. */
struct message {
  const char *payload;
  size_t length;
  /* $topic comes first. Then come the user properties of MQTT 5, $content-type and $response-topic. */
  xsieve_property *properties;
  size_t property_count;
  /* False if the broker's memory_limit kept a property from being read. */
  bool is_whole;
};

/* The ids belong to the matcher. */
struct answer {
  const uint32_t *matches, *undecided;
  size_t match_count, undecided_count;
  /* NULL, or why nothing could be decided, as for a message past a limit. It lasts until the next call of xsieve. */
  const char *failure;
};

struct message message_read(const char *topic, const void *payload, size_t length, const mosquitto_property *from);
void message_free(struct message *message);
bool message_equals(const struct message *left, const struct message *right);

/* A payload that is not XML or JSON counts as an empty document, so the topic and the properties can still match. */
struct answer message_match(const struct message *message, xsieve_matcher *matcher, struct tally *tally);

/* Frees what a mosquitto_property_read_ call gave. */
void property_value_free(const void *value);

#endif
