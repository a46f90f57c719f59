/* Mosquitto takes the expiry out of a message's properties before it calls a plugin, and has no call that gives it.
 * The only place left is the PUBLISH packet, which the broker still holds in its private `struct mosquitto`.
 *
 * The structs here repeat a part of that one, from lib/mosquitto_internal.h of 2.0.1 to 2.0.22 and of 2.1.0 to 2.1.2.
 * A later version may move the fields, so the packet is read only if the fields beside it agree with the message. */
#include "expiry.h"

#include <string.h>
#include <time.h>

/* What stands before the client's id depends on the broker's build options, but is shorter than this. */
#define MOST_BYTES_BEFORE_ID 256
/* No original lasts less long. */
#define SHORTEST_EXPIRY 1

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

static void skip_string(struct cursor *cursor) { skip(cursor, read_integer(cursor, 2)); }

/* Finds what follows the packet's fixed header. Returns false if this broker's fields lie elsewhere. */
static bool find_packet(const struct mosquitto_evt_message *message, struct cursor *packet) {
  const char *id = mosquitto_client_id(message->client);
  const void *fields = id ? memmem(message->client, MOST_BYTES_BEFORE_ID, &id, sizeof id) : NULL;
  if (!fields) return false;
  const struct client_2_0 *earlier = fields;
  const struct client_2_1 *later = fields;
  struct progress progress = broker_is_2_0() ? earlier->progress : later->progress;
  uint8_t command = broker_is_2_0() ? earlier->command : later->command;
  *packet = (struct cursor){broker_is_2_0() ? earlier->body : later->body, progress.remaining_length};
  bool is_read_whole = progress.to_process == 0 && progress.pos == packet->left && packet->left > 0;
  return is_read_whole && (command & 0xF6) == (CMD_PUBLISH | message->qos << 1) && packet->at;
}

/* Returns false at a property that no PUBLISH has. */
static bool read_expiry(struct cursor packet, bool has_packet_id, uint32_t *seconds) {
  skip_string(&packet); /* This is the topic. */
  if (has_packet_id) skip(&packet, 2);
  uint32_t length = read_varint(&packet);
  if (length > packet.left) return false;
  for (packet.left = length; packet.left > 0;) {
    switch (read_varint(&packet)) {
    case MQTT_PROP_MESSAGE_EXPIRY_INTERVAL: *seconds = read_integer(&packet, 4); return true;
    case MQTT_PROP_PAYLOAD_FORMAT_INDICATOR: skip(&packet, 1); break;
    case MQTT_PROP_TOPIC_ALIAS: skip(&packet, 2); break;
    case MQTT_PROP_SUBSCRIPTION_IDENTIFIER: read_varint(&packet); break;
    case MQTT_PROP_USER_PROPERTY: skip_string(&packet), skip_string(&packet); break;
    case MQTT_PROP_CONTENT_TYPE:
    case MQTT_PROP_RESPONSE_TOPIC:
    case MQTT_PROP_CORRELATION_DATA: skip_string(&packet); break;
    default: return false;
    }
  }
  return true;
}

uint32_t expiry_of(const struct mosquitto_evt_message *message) {
  if (mosquitto_client_protocol_version(message->client) < MQTT_PROTOCOL_V5) return 0;
  struct cursor packet;
  uint32_t seconds = 0;
  if (find_packet(message, &packet) && read_expiry(packet, message->qos > 0, &seconds)) return seconds;
  static bool has_warned;
  if (!has_warned)
    mosquitto_log_printf(MOSQ_LOG_WARNING, "xsieve: the plugin cannot read a message's expiry in this version of "
                                           "Mosquitto, so copies of MQTT 5 messages expire after a second");
  has_warned = true;
  return SHORTEST_EXPIRY;
}
