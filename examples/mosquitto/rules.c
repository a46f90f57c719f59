#include "broker.h"

#include "rules.h"

#include <errno.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "access.h"

#define SPACE " \t\r\n"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

static const char OUT_OF_MEMORY[] = "out of memory";

/* What is needed only while a file is read. */
struct reader {
  struct rules *rules;
  xsieve_engine *engine;
  /* The bindings so far, since xsieve_covers() takes no engine. */
  xsieve_namespace *namespaces;
  size_t namespace_count;
  const char *restriction;
  char fault[256];
};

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
  struct rule *grown = realloc(rules->by_line, 2 * line * sizeof *grown);
  if (!grown) return false;
  rules->by_line = grown;
  rules->capacity = 2 * line;
  return true;
}

static bool keep_binding(struct reader *reader, const char *prefix, const char *uri) {
  xsieve_namespace *grown = realloc(reader->namespaces, (reader->namespace_count + 1) * sizeof *grown);
  if (!grown) return false;
  reader->namespaces = grown;
  xsieve_namespace kept = grown[reader->namespace_count++] = (xsieve_namespace){strdup(prefix), strdup(uri)};
  return kept.prefix && kept.uri;
}

static void free_bindings(struct reader *reader) {
  for (size_t index = 0; index < reader->namespace_count; index++)
    free((char *)reader->namespaces[index].prefix), free((char *)reader->namespaces[index].uri);
  free(reader->namespaces);
}

static char *trim(char *text) {
  text += strspn(text, SPACE);
  for (char *end = text + strlen(text); end > text && strchr(SPACE, end[-1]);) *--end = '\0';
  return text;
}

/* These return what is wrong with a line, or NULL. */

static const char *read_binding(struct reader *reader, char *after_xmlns) {
  const char *form = "write a binding as xmlns:prefix=\"uri\" or xmlns=\"uri\"";
  char *equals = strchr(after_xmlns, '=');
  if (!equals) return form;
  *equals = '\0';
  char *prefix = trim(after_xmlns), *uri = trim(equals + 1);
  char *quote = *uri == '"' || *uri == '\'' ? strchr(uri + 1, *uri) : NULL;
  if (!quote || quote[1] || strcmp(prefix, ":") == 0) return form;
  *quote = '\0';
  prefix += *prefix == ':';
  if (xsieve_bind_prefix(reader->engine, prefix, uri + 1) != XSIEVE_OK) return xsieve_last_error();
  return keep_binding(reader, prefix, uri + 1) ? NULL : OUT_OF_MEMORY;
}

static const char *read_expression(struct reader *reader, uint32_t line, const char *xpath, bool *names_source) {
  bool has_map;
  if (xsieve_add(reader->engine, line, xpath) != XSIEVE_OK) return xsieve_last_error();
  if (xsieve_has_map(reader->engine, xpath, &has_map) != XSIEVE_OK) return xsieve_last_error();
  if (has_map) return "a copy has the whole payload, with the fields that `! map{...}` leaves out; remove the map";
  *names_source = access_names_source(xpath, reader->namespaces, reader->namespace_count);
  if (*names_source || !reader->restriction) return NULL;
  snprintf(reader->fault, sizeof reader->fault,
           "a rule must name the topics that it copies from, because %s; "
           "write `$topic = 'a/b' and (...)` or `starts-with($topic, 'a/') and (...)`",
           reader->restriction);
  return reader->fault;
}

static const char *read_rule(struct reader *reader, uint32_t line, char *text) {
  char *tab = strchr(text, '\t');
  if (!tab) return "write a rule as a topic, a tab and an expression";
  *tab = '\0';
  const char *topic = trim(text);
  if (*topic == '$' || mosquitto_pub_topic_check(topic) || mosquitto_validate_utf8(topic, (int)strlen(topic)))
    return "a topic is printable UTF-8 of at most 65535 bytes, without + or #, and does not start with $";
  struct rule rule;
  const char *fault = read_expression(reader, line, trim(tab + 1), &rule.names_source);
  if (fault) return fault;
  struct rules *rules = reader->rules;
  if (!make_room(rules, line) || !(rule.destination = find_or_add(rules, topic))) return OUT_OF_MEMORY;
  rules->by_line[line] = rule;
  rules->count++;
  return NULL;
}

static const char *read_line(struct reader *reader, uint32_t line, char *text, size_t length) {
  if (strlen(text) != length) return "the line has a zero byte; save the file as UTF-8";
  if (line == 1 && strncmp(text, BYTE_ORDER_MARK, 3) == 0) text += 3;
  text = trim(text);
  if (*text == '\0' || *text == '#') return NULL;
  bool is_binding = strncmp(text, "xmlns", 5) == 0 && (text[5] == ':' || text[5 + strspn(text + 5, SPACE)] == '=');
  return is_binding ? read_binding(reader, text + 5) : read_rule(reader, line, text);
}

static bool read_file(struct reader *reader, const char *path) {
  FILE *file = fopen(path, "r");
  bool is_good = true;
  char *text = NULL;
  size_t capacity = 0;
  ssize_t length;
  for (uint32_t line = 1; file && (length = getline(&text, &capacity, file)) >= 0; line++) {
    const char *fault = read_line(reader, line, text, (size_t)length);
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

struct rules *rules_load(const char *path, const char *restriction) {
  struct rules *rules = calloc(1, sizeof *rules);
  xsieve_engine *engine = xsieve_engine_new();
  struct reader reader = {.rules = rules, .engine = engine, .restriction = restriction};
  if (!rules) {
    mosquitto_log_printf(MOSQ_LOG_ERR, "xsieve: %s", OUT_OF_MEMORY);
  } else if (read_file(&reader, path)) {
    if (xsieve_prepare(engine) != XSIEVE_OK || !(rules->matcher = xsieve_matcher_new(engine)))
      mosquitto_log_printf(MOSQ_LOG_ERR, "xsieve: %s", xsieve_last_error());
  }
  free_bindings(&reader);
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
