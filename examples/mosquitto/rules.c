#include "broker.h"

#include "rules.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "access.h"
#include "text.h"

static int compare_topics(const void *left, const void *right) {
  return strcmp(((const struct destination *)left)->topic, ((const struct destination *)right)->topic);
}

static struct destination *find(const struct rules *rules, const char *topic) {
  struct destination key = {.topic = topic};
  struct destination **node = tfind(&key, &rules->by_topic, compare_topics);
  return node ? *node : NULL;
}

static struct destination *find_or_add(struct rules *rules, const char *topic) {
  struct destination *destination = find(rules, topic);
  if (destination) return destination;
  destination = allocated(calloc(1, sizeof *destination + strlen(topic) + 1));
  destination->topic = strcpy(destination->text, topic);
  allocated(tsearch(destination, &rules->by_topic, compare_topics));
  return destination;
}

/* Returns what makes a valid subscription unfit as a rule, or NULL. */
static const char *fault_of_rule(const struct rules *rules, const xsieve_entry *entry) {
  const char *topic = entry->name;
  if (!topic) return "write a rule as a topic, a tab and an expression";
  if (*topic == '$' || mosquitto_pub_topic_check(topic) || mosquitto_validate_utf8(topic, (int)strlen(topic)))
    return "a topic is printable UTF-8 of at most 65535 bytes, without + or #, and does not start with $";
  bool has_map;
  if (xsieve_has_map(rules->engine, entry->xpath, &has_map) != XSIEVE_OK) return xsieve_last_error();
  return has_map ? "a copy has the whole payload, with the fields that `! map{...}` leaves out; remove the map" : NULL;
}

/* These three log what is wrong, and then return false. */

static bool add_rule(struct rules *rules, const xsieve_entry *entry, const char *path, const char *restriction) {
  unsigned long line = entry->id;
  const char *fault = fault_of_rule(rules, entry);
  if (fault) {
    log_line(MOSQ_LOG_ERR, "%s: line %lu: %s", path, line, fault);
    return false;
  }
  bool names_source = access_names_source(entry->xpath, entry->namespaces, entry->namespace_count);
  if (restriction && !names_source) {
    log_line(MOSQ_LOG_ERR, "%s: line %lu: a rule must name the topics that it copies from, because %s; "
                           "write `$topic = 'a/b' and (...)` or `starts-with($topic, 'a/') and (...)`",
             path, line, restriction);
    return false;
  }
  rules->by_line = with_room(rules->by_line, line, &rules->capacity, sizeof *rules->by_line);
  rules->by_line[line] = (struct rule){find_or_add(rules, entry->name), names_source};
  return true;
}

/* Makes a rule of each of the engine's subscriptions. */
static bool add_rules(struct rules *rules, const char *path, const char *restriction) {
  const xsieve_entry *entries;
  xsieve_buffer *list = xsieve_list(rules->engine, &entries, &rules->count);
  if (!list) log_line(MOSQ_LOG_ERR, "%s", xsieve_last_error());
  bool is_good = list;
  for (size_t index = 0; list && index < rules->count; index++)
    is_good &= add_rule(rules, &entries[index], path, restriction);
  xsieve_buffer_free(list);
  return is_good;
}

/* It adds the valid lines even of a bad file, so that add_rules() can report on those too. */
static bool read_subscriptions(xsieve_engine *engine, const char *path) {
  xsieve_changes *changes = xsieve_changes_new(engine);
  xsieve_labels *labels = changes ? xsieve_changes_add_file(changes, path, NULL) : NULL;
  const xsieve_refusal *refusals = NULL;
  size_t count = 0;
  xsieve_status status = labels ? xsieve_changes_commit_valid(changes) : xsieve_last_error_status();
  if (labels) xsieve_changes_refusals(changes, &refusals, &count);
  if (status != XSIEVE_OK && count == 0) log_line(MOSQ_LOG_ERR, "%s", xsieve_last_error());
  for (size_t index = 0; index < count; index++) log_line(MOSQ_LOG_ERR, "%s: %s", path, refusals[index].text);
  xsieve_labels_free(labels);
  xsieve_changes_free(changes);
  return status == XSIEVE_OK && count == 0;
}

struct rules *rules_load(const char *path, const xsieve_options *options, const char *restriction) {
  struct rules *rules = allocated(calloc(1, sizeof *rules));
  if ((rules->engine = xsieve_engine_new_with(options, sizeof *options))) {
    bool is_valid = read_subscriptions(rules->engine, path);
    if (!add_rules(rules, path, restriction) || !is_valid) return rules_free(rules), NULL;
    if (xsieve_prepare(rules->engine) == XSIEVE_OK) rules->matcher = xsieve_matcher_new(rules->engine);
  }
  if (rules->matcher) return rules;
  log_line(MOSQ_LOG_ERR, "%s", xsieve_last_error());
  rules_free(rules);
  return NULL;
}

void rules_free(struct rules *rules) {
  if (!rules) return;
  while (rules->by_topic) {
    struct destination *root = *(struct destination **)rules->by_topic;
    tdelete(root, &rules->by_topic, compare_topics);
    free(root);
  }
  xsieve_matcher_free(rules->matcher);
  xsieve_engine_free(rules->engine);
  free(rules->by_line);
  free(rules);
}

bool rules_publish_on(const struct rules *rules, const char *topic) { return find(rules, topic) != NULL; }
