/* What Mosquitto takes out of a packet before it calls a plugin, and has no call for. */
#ifndef PACKET_H
#define PACKET_H

#include "broker.h"

/* Whether the client speaks MQTT 5. */
bool packet_has_properties(const struct mosquitto *client);

/* The seconds that the broker will keep the message that it is now handling, or 0 if there is no limit. */
uint32_t packet_expiry(const struct mosquitto_evt_message *message);

/* Whether the broker is now handling a SUBSCRIBE of the client. It is never so in a version of unknown layout. */
bool packet_is_subscribe(const struct mosquitto *client);

/* Counts that SUBSCRIBE's user properties with the name. If there are any, *value is the first one's, to free(). */
size_t packet_subscribe_property(const struct mosquitto *client, const char *name, char **value);

#endif
