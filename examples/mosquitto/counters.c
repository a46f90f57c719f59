#include "broker.h"

#include "counters.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "text.h"

#define ROOT "$SYS/xsieve/"
#define COUNTER(topic, field) {ROOT topic, offsetof(struct counters, field)}
#define TALLIED(part, field) COUNTER(#part "/" #field, part.field)
#define TALLY(part)                                                                                    \
  TALLIED(part, count), TALLIED(part, memory_bytes), TALLIED(part, messages), TALLIED(part, unparsed), \
      TALLIED(part, undecided), TALLIED(part, refused)

static const struct counter {
  const char *topic;
  size_t offset;
} COUNTERS[] = {TALLY(rules), TALLY(filters), COUNTER("rules/copies", copies)};

static uint64_t value_in(const struct counters *counters, const struct counter *counter) {
  return *(const uint64_t *)((const char *)counters + counter->offset);
}

void tally_measure(struct tally *tally, const xsieve_engine *engine) {
  xsieve_counters sizes;
  if (xsieve_engine_counters(engine, &sizes, sizeof sizes) != XSIEVE_OK) return;
  tally->count = sizes.subscriptions;
  tally->memory_bytes = sizes.memory_bytes;
}

void counters_publish(const char *part, const struct counters *counters, const struct counters *before) {
  for (const struct counter *counter = COUNTERS; counter < COUNTERS + sizeof COUNTERS / sizeof *COUNTERS; counter++) {
    if (!text_starts_with(counter->topic + strlen(ROOT), part)) continue;
    if (before && value_in(before, counter) == value_in(counters, counter)) continue;
    char digits[sizeof "18446744073709551615"];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, value_in(counters, counter));
    char *payload = mosquitto_strdup(digits);
    if (payload && mosquitto_broker_publish(NULL, counter->topic, length, payload, 0, true, NULL))
      mosquitto_free(payload);
  }
}
