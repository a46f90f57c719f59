#include "copies.h"

#include <string.h>

#include "message.h"
#include "packet.h"
#include "text.h"

/* The user property that holds the original's topic. */
#define SOURCE "xsieve-source"

/* Appends one property. mosquitto_property_copy_all() would upset 2.0's count of its memory. */
static bool copy_property(mosquitto_property **list, const mosquitto_property *from) {
  int identifier = mosquitto_property_identifier(from);
  char *name = NULL, *text = NULL;
  void *bytes = NULL;
  uint16_t length;
  uint8_t byte;
  bool is_done = true;
  switch (identifier) {
  case MQTT_PROP_PAYLOAD_FORMAT_INDICATOR:
    return mosquitto_property_read_byte(from, identifier, &byte, false) &&
           !mosquitto_property_add_byte(list, identifier, byte);
  case MQTT_PROP_CONTENT_TYPE:
  case MQTT_PROP_RESPONSE_TOPIC:
    if (!mosquitto_property_read_string(from, identifier, &text, false)) return false;
    is_done = !mosquitto_property_add_string(list, identifier, text);
    break;
  case MQTT_PROP_CORRELATION_DATA:
    if (!mosquitto_property_read_binary(from, identifier, &bytes, &length, false)) return false;
    is_done = !mosquitto_property_add_binary(list, identifier, bytes, length);
    break;
  case MQTT_PROP_USER_PROPERTY:
    if (!mosquitto_property_read_string_pair(from, identifier, &name, &text, false)) return false;
    /* The publisher must not name another source. */
    is_done = text_equals(name, SOURCE) || !mosquitto_property_add_string_pair(list, identifier, name, text);
    break;
  }
  property_value_free(name), property_value_free(text), property_value_free(bytes);
  return is_done;
}

static bool copy_properties(mosquitto_property **list, const struct mosquitto_evt_message *original) {
  if (mosquitto_property_add_string_pair(list, MQTT_PROP_USER_PROPERTY, SOURCE, original->topic)) return false;
  /* Adding walks the list that it is given, so it is given only the end. */
  mosquitto_property *last = *list;
  for (const mosquitto_property *from = original->properties; from; from = mosquitto_property_next(from)) {
    if (!copy_property(&last, from)) return false;
    if (mosquitto_property_next(last)) last = (mosquitto_property *)mosquitto_property_next(last);
  }
  uint32_t expiry = packet_expiry(original);
  return !expiry || !mosquitto_property_add_int32(&last, MQTT_PROP_MESSAGE_EXPIRY_INTERVAL, expiry);
}

static bool publish(const char *topic, const struct mosquitto_evt_message *original) {
  mosquitto_property *properties = NULL;
  /* mosquitto_broker_publish_copy() would upset the broker's count of its memory. The payload may be empty. */
  void *payload = mosquitto_malloc(original->payloadlen + 1);
  if (payload && copy_properties(&properties, original)) {
    if (original->payloadlen) memcpy(payload, original->payload, original->payloadlen);
    /* With a client id in place of NULL, the broker would skip its access lists. */
    if (!mosquitto_broker_publish(NULL, topic, (int)original->payloadlen, payload, original->qos, false, properties))
      return true;
  }
  mosquitto_property_free_all(&properties);
  mosquitto_free(payload);
  log_line(MOSQ_LOG_ERR, "out of memory; a message for %s is lost", topic);
  return false;
}

void copies_publish(const struct rules *rules, bool is_restricted, const struct mosquitto_evt_message *original,
                    struct counters *counters) {
  struct message message = message_read(original->topic, original->payload, original->payloadlen, original->properties);
  struct answer answer = message_match(&message, rules->matcher, &counters->rules);
  message_free(&message);
  if (answer.failure)
    log_line(MOSQ_LOG_WARNING, "every rule is undecided for a message on %s: %s", original->topic, answer.failure);
  if (answer.undecided_count)
    log_line(MOSQ_LOG_WARNING, "%zu rule(s) undecided, such as line %lu, for a message on %s", answer.undecided_count,
             (unsigned long)answer.undecided[0], original->topic);

  /* The broker does not show a plugin its own copies, but a bridge or a client may send one back. */
  if (answer.match_count == 0 || rules_publish_on(rules, original->topic)) return;
  for (size_t index = 0; index < answer.match_count; index++) {
    const struct rule *rule = &rules->by_line[answer.matches[index]];
    /* Such a rule is left over from before the restriction, which has made its file a bad one. */
    if (is_restricted && !rule->names_source) continue;
    struct destination *destination = rule->destination;
    if (destination->last_message == counters->rules.messages) continue;
    counters->copies += publish(destination->topic, original);
    destination->last_message = counters->rules.messages;
  }
}
