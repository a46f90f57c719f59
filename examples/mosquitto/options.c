#include "options.h"

#include <stdlib.h>
#include <string.h>

#include "text.h"

#define DEFAULT_MAX_FILTERS 32

/* A LIMIT is a number from 1, and a COUNT one from 0. A WORD is stored as its place among `words`. */
enum kind { TEXT, COUNT, LIMIT, WORD };

#define OWN(field) #field, offsetof(struct options, field)
#define ENGINE(field) #field, offsetof(struct options, engine.field)

static const struct option {
  const char *name;
  size_t offset;
  enum kind kind;
  const char *expected;
  const char *words[4];
} OPTIONS[] = {
    {OWN(rules), .kind = TEXT},
    {OWN(input), .kind = TEXT},
    {OWN(state_file), .kind = TEXT},
    {OWN(max_filters), .kind = COUNT, "a whole number"},
    {ENGINE(format), .kind = WORD, "detect, xml or json",
     {[XSIEVE_FORMAT_DETECT] = "detect", [XSIEVE_FORMAT_XML] = "xml", [XSIEVE_FORMAT_JSON] = "json"}},
    {ENGINE(ignore_namespaces), .kind = WORD, "true or false", {"false", "true"}},
    {ENGINE(costs), .kind = TEXT},
    {ENGINE(cache_bytes), .kind = LIMIT},
    {ENGINE(max_depth), .kind = LIMIT},
    {ENGINE(max_message_bytes), .kind = LIMIT},
    {ENGINE(max_expansion_bytes), .kind = LIMIT},
    {ENGINE(max_expansion_ratio), .kind = LIMIT},
    {ENGINE(max_expression_bytes), .kind = LIMIT},
    {ENGINE(max_expression_depth), .kind = LIMIT},
    {ENGINE(max_pattern_bytes), .kind = LIMIT},
    {ENGINE(work_budget), .kind = LIMIT},
};
enum { OPTION_COUNT = sizeof OPTIONS / sizeof *OPTIONS };

static void *field_of(struct options *options, const struct option *option) { return (char *)options + option->offset; }

static bool set(struct options *options, const struct option *option, const char *value) {
  void *field = field_of(options, option);
  uint64_t number;
  if (option->kind == TEXT) {
    *(const char **)field = text_copy(value);
    return true;
  }
  if (option->kind == WORD) {
    uint32_t *place = field;
    for (*place = 0; option->words[*place]; ++*place)
      if (text_equals(option->words[*place], value)) return true;
  } else if (text_to_number(value, &number) && (size_t)number == number && (number > 0 || option->kind == COUNT)) {
    *(size_t *)field = (size_t)number;
    return true;
  }
  const char *expected = option->kind == LIMIT ? "a whole number from 1" : option->expected;
  log_line(MOSQ_LOG_ERR, "plugin_opt_%s takes %s, not `%s`", option->name, expected, value);
  return false;
}

static bool refuse(const char *why, const char *detail) {
  log_line(MOSQ_LOG_ERR, "%s%s", why, detail);
  return false;
}

static bool refuse_unknown(const char *key) {
  char names[512] = "";
  for (size_t index = 0, used = 0; index < OPTION_COUNT && used < sizeof names; index++)
    used += (size_t)snprintf(names + used, sizeof names - used, "%s, ", OPTIONS[index].name);
  log_line(MOSQ_LOG_ERR, "the options are %snot plugin_opt_%s", names, key);
  return false;
}

bool options_read(struct options *options, const struct mosquitto_opt *given, int count) {
  *options = (struct options){.max_filters = DEFAULT_MAX_FILTERS};
  bool is_set[OPTION_COUNT] = {false};
  for (; count > 0; count--, given++) {
    size_t index = 0;
    while (index < OPTION_COUNT && !text_equals(OPTIONS[index].name, given->key)) index++;
    if (index == OPTION_COUNT) return refuse_unknown(given->key);
    if (is_set[index]) return refuse("give this only once: plugin_opt_", given->key);
    if (!(is_set[index] = set(options, &OPTIONS[index], given->value))) return false;
  }
  if (!options->input) return true;
  if (mosquitto_sub_topic_check(options->input))
    return refuse("plugin_opt_input is not a topic filter: ", options->input);
  return options->rules || refuse("plugin_opt_input is for rules, so name the rules file with ", "plugin_opt_rules");
}

void options_free(struct options *options) {
  for (size_t index = 0; index < OPTION_COUNT; index++)
    if (OPTIONS[index].kind == TEXT) free((char *)*(const char **)field_of(options, &OPTIONS[index]));
}
