/* The Message Expiry Interval of MQTT 5, which a copy must share with its original. */
#ifndef EXPIRY_H
#define EXPIRY_H

#include "broker.h"

#pragma GCC visibility push(hidden)

/* The seconds that the broker will keep the message that it is now handling, or 0 if there is no limit. */
uint32_t expiry_of(const struct mosquitto_evt_message *message);

#pragma GCC visibility pop

#endif
