/* What the plugin publishes under $SYS/xsieve. */
#ifndef COUNTERS_H
#define COUNTERS_H

#include <xsieve.h>

/* The rules have one of these, and the clients' filters another. */
struct tally {
  uint64_t count, memory_bytes;
  uint64_t messages, unparsed, undecided;
  /* Rules files that a reload refused, or subscriptions. */
  uint64_t refused;
};

/* There is no count of the messages that filters pass or withhold. A filter runs before the access lists, so its
 * client could read from such a count what a forbidden message holds. */
struct counters {
  struct tally rules, filters;
  uint64_t copies;
};

/* Takes the count and the memory from the engine. */
void tally_measure(struct tally *tally, const xsieve_engine *engine);

/* Publishes the counters of one part, "rules" or "filters", that differ from `before`, or all if that is NULL. */
void counters_publish(const char *part, const struct counters *counters, const struct counters *before);

#endif
