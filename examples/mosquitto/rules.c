#include "broker.h"

#include "rules.h"

#include <errno.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "access.h"
#include "text.h"

#define SPACE " \t\r\n"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* What is needed only while a file is read. */
struct reader {
  struct rules *rules;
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
  destination = allocated(calloc(1, sizeof *destination + strlen(topic) + 1));
  destination->topic = strcpy(destination->text, topic);
  allocated(tsearch(destination, &rules->by_topic, compare_topics));
  return destination;
}

static void keep_binding(struct reader *reader, const char *prefix, const char *uri) {
  size_t size = (reader->namespace_count + 1) * sizeof *reader->namespaces;
  reader->namespaces = allocated(realloc(reader->namespaces, size));
  reader->namespaces[reader->namespace_count++] = (xsieve_namespace){text_copy(prefix), text_copy(uri)};
}

static void free_bindings(struct reader *reader) {
  for (size_t index = 0; index < reader->namespace_count; index++)
    free((char *)reader->namespaces[index].prefix), free((char *)reader->namespaces[index].uri);
  free(reader->namespaces);
}

/* These return what is wrong with a line, or NULL. */

static const char *read_binding(struct reader *reader, char *after_xmlns) {
  const char *form = "write a binding as xmlns:prefix=\"uri\" or xmlns=\"uri\"";
  char *equals = strchr(after_xmlns, '=');
  if (!equals) return form;
  *equals = '\0';
  char *prefix = text_trim(after_xmlns), *uri = text_trim(equals + 1);
  char *quote = *uri == '"' || *uri == '\'' ? strchr(uri + 1, *uri) : NULL;
  if (!quote || quote[1] || strcmp(prefix, ":") == 0) return form;
  *quote = '\0';
  prefix += *prefix == ':';
  if (xsieve_bind_prefix(reader->rules->engine, prefix, uri + 1) != XSIEVE_OK) return xsieve_last_error();
  keep_binding(reader, prefix, uri + 1);
  return NULL;
}

static const char *read_expression(struct reader *reader, uint32_t line, const char *xpath, bool *names_source) {
  bool has_map;
  if (xsieve_add(reader->rules->engine, line, xpath) != XSIEVE_OK) return xsieve_last_error();
  if (xsieve_has_map(reader->rules->engine, xpath, &has_map) != XSIEVE_OK) return xsieve_last_error();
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
  const char *topic = text_trim(text);
  if (*topic == '$' || mosquitto_pub_topic_check(topic) || mosquitto_validate_utf8(topic, (int)strlen(topic)))
    return "a topic is printable UTF-8 of at most 65535 bytes, without + or #, and does not start with $";
  struct rule rule;
  const char *fault = read_expression(reader, line, text_trim(tab + 1), &rule.names_source);
  if (fault) return fault;
  struct rules *rules = reader->rules;
  rule.destination = find_or_add(rules, topic);
  rules->by_line = with_room(rules->by_line, line, &rules->capacity, sizeof *rules->by_line);
  rules->by_line[line] = rule;
  rules->count++;
  return NULL;
}

static const char *read_line(struct reader *reader, uint32_t line, char *text, size_t length) {
  if (strlen(text) != length) return "the line has a zero byte; save the file as UTF-8";
  if (line == 1 && strncmp(text, BYTE_ORDER_MARK, 3) == 0) text += 3;
  text = text_trim(text);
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
    log_line(MOSQ_LOG_ERR, "%s:%lu: %s", path, (unsigned long)line, fault);
    is_good = false;
  }
  if (!file || !feof(file)) {
    log_line(MOSQ_LOG_ERR, "%s: %s", path, strerror(errno));
    is_good = false;
  }
  free(text);
  if (file) fclose(file);
  return is_good;
}

struct rules *rules_load(const char *path, const xsieve_options *options, const char *restriction) {
  struct rules *rules = allocated(calloc(1, sizeof *rules));
  struct reader reader = {.rules = rules, .restriction = restriction};
  if (!(rules->engine = xsieve_engine_new_with(options, sizeof *options))) {
    log_line(MOSQ_LOG_ERR, "%s", xsieve_last_error());
  } else if (read_file(&reader, path)) {
    if (xsieve_prepare(rules->engine) != XSIEVE_OK || !(rules->matcher = xsieve_matcher_new(rules->engine)))
      log_line(MOSQ_LOG_ERR, "%s", xsieve_last_error());
  }
  free_bindings(&reader);
  if (rules->matcher) return rules;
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
