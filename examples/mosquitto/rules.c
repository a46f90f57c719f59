#define _XOPEN_SOURCE 700

#include "rules.h"

#include <errno.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <mosquitto.h>
#include <mosquitto_broker.h>

#define SPACE " \t\r\n"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

static const char OUT_OF_MEMORY[] = "out of memory";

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
  if (!(destination = calloc(1, sizeof *destination + strlen(topic) + 1))) return NULL;
  destination->topic = strcpy(destination->text, topic);
  if (tsearch(destination, &rules->by_topic, compare_topics)) return destination;
  free(destination);
  return NULL;
}

static bool make_room(struct rules *rules, size_t line) {
  if (line < rules->capacity) return true;
  struct destination **grown = realloc(rules->by_line, 2 * line * sizeof *grown);
  if (!grown) return false;
  rules->by_line = grown;
  while (rules->capacity < 2 * line) grown[rules->capacity++] = NULL;
  return true;
}

static char *trim(char *text) {
  text += strspn(text, SPACE);
  for (char *end = text + strlen(text); end > text && strchr(SPACE, end[-1]);) *--end = '\0';
  return text;
}

/* These return what is wrong with a line, or NULL. */

static const char *read_binding(xsieve_engine *engine, char *after_xmlns) {
  const char *form = "write a binding as xmlns:prefix=\"uri\" or xmlns=\"uri\"";
  char *equals = strchr(after_xmlns, '=');
  if (!equals) return form;
  *equals = '\0';
  char *prefix = trim(after_xmlns), *uri = trim(equals + 1);
  char *quote = *uri == '"' || *uri == '\'' ? strchr(uri + 1, *uri) : NULL;
  if (!quote || quote[1] || strcmp(prefix, ":") == 0) return form;
  *quote = '\0';
  return xsieve_bind_prefix(engine, prefix + (*prefix == ':'), uri + 1) == XSIEVE_OK ? NULL : xsieve_last_error();
}

static const char *read_rule(struct rules *rules, xsieve_engine *engine, uint32_t line, char *text) {
  char *tab = strchr(text, '\t');
  if (!tab) return "write a rule as a topic, a tab and an expression";
  *tab = '\0';
  const char *topic = trim(text);
  if (*topic == '$' || mosquitto_pub_topic_check(topic) || mosquitto_validate_utf8(topic, (int)strlen(topic)))
    return "a topic is printable UTF-8 of at most 65535 bytes, without + or #, and does not start with $";
  if (xsieve_add(engine, line, trim(tab + 1)) != XSIEVE_OK) return xsieve_last_error();
  if (!make_room(rules, line) || !(rules->by_line[line] = find_or_add(rules, topic))) return OUT_OF_MEMORY;
  rules->count++;
  return NULL;
}

static const char *read_line(struct rules *rules, xsieve_engine *engine, uint32_t line, char *text, size_t length) {
  if (strlen(text) != length) return "the line has a zero byte; save the file as UTF-8";
  if (line == 1 && strncmp(text, BYTE_ORDER_MARK, 3) == 0) text += 3;
  text = trim(text);
  if (*text == '\0' || *text == '#') return NULL;
  bool is_binding = strncmp(text, "xmlns", 5) == 0 && (text[5] == ':' || text[5 + strspn(text + 5, SPACE)] == '=');
  return is_binding ? read_binding(engine, text + 5) : read_rule(rules, engine, line, text);
}

static bool read_file(struct rules *rules, xsieve_engine *engine, const char *path) {
  FILE *file = fopen(path, "r");
  bool is_good = true;
  char *text = NULL;
  size_t capacity = 0;
  ssize_t length;
  for (uint32_t line = 1; file && (length = getline(&text, &capacity, file)) >= 0; line++) {
    const char *fault = read_line(rules, engine, line, text, (size_t)length);
    if (!fault) continue;
    mosquitto_log_printf(MOSQ_LOG_ERR, "xsieve: %s:%lu: %s", path, (unsigned long)line, fault);
    is_good = false;
  }
  if (!file || !feof(file)) {
    mosquitto_log_printf(MOSQ_LOG_ERR, "xsieve: %s: %s", path, strerror(errno));
    is_good = false;
  }
  free(text);
  if (file) fclose(file);
  return is_good;
}

struct rules *rules_load(const char *path) {
  struct rules *rules = calloc(1, sizeof *rules);
  xsieve_engine *engine = xsieve_engine_new();
  if (!rules) {
    mosquitto_log_printf(MOSQ_LOG_ERR, "xsieve: %s", OUT_OF_MEMORY);
  } else if (read_file(rules, engine, path)) {
    if (xsieve_prepare(engine) != XSIEVE_OK || !(rules->matcher = xsieve_matcher_new(engine)))
      mosquitto_log_printf(MOSQ_LOG_ERR, "xsieve: %s", xsieve_last_error());
  }
  xsieve_engine_free(engine); /* The matcher keeps it alive. */
  if (rules && rules->matcher) return rules;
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
  free(rules->by_line);
  free(rules);
}

bool rules_publish_on(const struct rules *rules, const char *topic) { return find(rules, topic) != NULL; }
