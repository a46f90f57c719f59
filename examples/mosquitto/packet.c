/* The broker holds the packet that it is handling in its private `struct mosquitto`.
 *
 * The structs here repeat a part of that one, from lib/mosquitto_internal.h of 2.0.1 to 2.0.22 and of 2.1.0 to 2.1.2.
 * A later version may move the fields, so the packet is read only if the fields beside it agree with the event. */
#include "packet.h"

#include <string.h>
#include <time.h>

#include "text.h"

/* What stands before the client's id depends on the broker's build options, but is shorter than this. */
#define MOST_BYTES_BEFORE_ID 256
/* No original lasts less long. */
#define SHORTEST_EXPIRY 1
/* The bits of a PUBLISH's first byte that say whether it is retained or resent. */
#define RETAIN_AND_DUP 0x09
#define SUBSCRIBE (CMD_SUBSCRIBE | 2)

struct progress {
  uint32_t remaining_mult, remaining_length, packet_length, to_process, pos;
};

struct client_2_0 {
  char *id, *username, *password;
  uint16_t keepalive, last_mid;
  int state;
  time_t last_msg_in, next_msg_out, ping_t;
  uint8_t *body;
  void *next;
  struct progress progress;
  uint16_t mid;
  uint8_t command;
};

struct client_2_1 {
  char *id, *username, *password;
  unsigned id_hashv;
  uint16_t keepalive, last_mid;
  int state;
  uint8_t transport;
  time_t last_msg_in, next_msg_out, ping_t;
  uint8_t *body;
  struct progress progress;
  uint16_t buffer_to_process, buffer_pos, buffer_size;
  uint8_t command;
};

/* The unread part of a packet. Reading past its end gives zeros. */
struct cursor {
  const uint8_t *at;
  uint32_t left;
};

static void skip(struct cursor *cursor, uint32_t count) {
  if (count > cursor->left) count = cursor->left;
  cursor->at += count, cursor->left -= count;
}

static uint32_t read_integer(struct cursor *cursor, int bytes) {
  uint32_t value = 0;
  for (; bytes > 0; bytes--, skip(cursor, 1)) value = value << 8 | (cursor->left ? *cursor->at : 0);
  return value;
}

static uint32_t read_varint(struct cursor *cursor) {
  uint32_t value = 0, byte = 128;
  for (int shift = 0; shift < 28 && byte >= 128; shift += 7) value |= ((byte = read_integer(cursor, 1)) & 127) << shift;
  return value;
}

static struct cursor take(struct cursor *cursor, uint32_t count) {
  struct cursor taken = {cursor->at, count < cursor->left ? count : cursor->left};
  skip(cursor, count);
  return taken;
}

static struct cursor read_string(struct cursor *cursor) { return take(cursor, read_integer(cursor, 2)); }

/* Finds what follows the packet's fixed header. Returns false if the broker is handling no such packet of the client,
 * or if its fields lie elsewhere. */
static bool find_packet(const struct mosquitto *client, int first_byte, struct cursor *packet) {
  const char *id = mosquitto_client_id(client);
  const void *fields = id ? memmem(client, MOST_BYTES_BEFORE_ID, &id, sizeof id) : NULL;
  if (!fields) return false;
  const struct client_2_0 *earlier = fields;
  const struct client_2_1 *later = fields;
  struct progress progress = broker_is_2_0() ? earlier->progress : later->progress;
  uint8_t command = broker_is_2_0() ? earlier->command : later->command;
  *packet = (struct cursor){broker_is_2_0() ? earlier->body : later->body, progress.remaining_length};
  bool is_being_read = progress.to_process == 0 && progress.pos > 0 && progress.pos <= packet->left;
  return is_being_read && (command & ~RETAIN_AND_DUP) == first_byte && packet->at;
}

/* Returns false at a property that no PUBLISH has. */
static bool read_expiry(struct cursor packet, bool has_packet_id, uint32_t *seconds) {
  read_string(&packet); /* This is the topic. */
  if (has_packet_id) skip(&packet, 2);
  for (struct cursor properties = take(&packet, read_varint(&packet)); properties.left > 0;) {
    switch (read_varint(&properties)) {
    case MQTT_PROP_MESSAGE_EXPIRY_INTERVAL: *seconds = read_integer(&properties, 4); return true;
    case MQTT_PROP_PAYLOAD_FORMAT_INDICATOR: skip(&properties, 1); break;
    case MQTT_PROP_TOPIC_ALIAS: skip(&properties, 2); break;
    case MQTT_PROP_SUBSCRIPTION_IDENTIFIER: read_varint(&properties); break;
    case MQTT_PROP_USER_PROPERTY: read_string(&properties), read_string(&properties); break;
    case MQTT_PROP_CONTENT_TYPE:
    case MQTT_PROP_RESPONSE_TOPIC:
    case MQTT_PROP_CORRELATION_DATA: read_string(&properties); break;
    default: return false;
    }
  }
  return true;
}

bool packet_has_properties(const struct mosquitto *client) {
  return mosquitto_client_protocol_version(client) >= MQTT_PROTOCOL_V5;
}

uint32_t packet_expiry(const struct mosquitto_evt_message *message) {
  if (!packet_has_properties(message->client)) return 0;
  struct cursor packet;
  uint32_t seconds = 0;
  if (find_packet(message->client, CMD_PUBLISH | message->qos << 1, &packet) &&
      read_expiry(packet, message->qos > 0, &seconds))
    return seconds;
  static bool has_warned;
  if (!has_warned)
    log_line(MOSQ_LOG_WARNING, "the plugin cannot read a message's expiry in this version of Mosquitto, "
                               "so copies of MQTT 5 messages expire after a second");
  has_warned = true;
  return SHORTEST_EXPIRY;
}

bool packet_is_subscribe(const struct mosquitto *client) {
  struct cursor packet;
  return find_packet(client, SUBSCRIBE, &packet);
}

size_t packet_subscribe_property(const struct mosquitto *client, const char *name, char **value) {
  struct cursor packet;
  if (!packet_has_properties(client) || !find_packet(client, SUBSCRIBE, &packet)) return 0;
  skip(&packet, 2); /* This is the packet's id. */
  size_t count = 0;
  for (struct cursor properties = take(&packet, read_varint(&packet)); properties.left > 0;) {
    /* The broker has checked the packet, so any other property is a subscription identifier. */
    if (read_varint(&properties) != MQTT_PROP_USER_PROPERTY) {
      read_varint(&properties);
      continue;
    }
    struct cursor key = read_string(&properties), text = read_string(&properties);
    bool is_named = key.left == strlen(name) && memcmp(key.at, name, key.left) == 0;
    if (is_named && count++ == 0) *value = allocated(strndup((const char *)text.at, text.left));
  }
  return count;
}
