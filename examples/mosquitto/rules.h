/* The operator's rules file, loaded into an engine. */
#ifndef RULES_H
#define RULES_H

#include <xsieve.h>

/* A topic that rules publish on. */
struct destination {
  const char *topic;
  /* The number of the last message published there, so that two rules make one copy. */
  uint64_t last_message;
  char text[];
};

struct rule {
  struct destination *destination;
  /* Whether it matches only on topics that it names. access.h says why that matters. */
  bool names_source;
};

struct rules {
  xsieve_engine *engine;
  xsieve_matcher *matcher;
  /* By subscription id, which is the rule's line number. Other lines' entries are not set. */
  struct rule *by_line;
  size_t capacity, count;
  /* A tsearch() tree, which owns the destinations. */
  void *by_topic;
};

/* Logs what is wrong with each bad line, and then returns NULL.
 * With a restriction from access_restriction(), a rule that names no source is bad. */
struct rules *rules_load(const char *path, const xsieve_options *options, const char *restriction);
void rules_free(struct rules *rules);

/* Whether a rule publishes on the topic. */
bool rules_publish_on(const struct rules *rules, const char *topic);

#endif
