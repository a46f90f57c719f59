/* Publishes each message that matches a rule again, on the rule's topic. */
#ifndef COPIES_H
#define COPIES_H

#include "broker.h"

#include "counters.h"
#include "rules.h"

/* If `is_restricted`, only the rules that name their source apply. access.h says why. */
void copies_publish(const struct rules *rules, bool is_restricted, const struct mosquitto_evt_message *original,
                    struct counters *counters);

#endif
