#include "broker.h"

#include "access.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *access_restriction(const struct config *config) {
  if (!config->is_whole) return "the plugin cannot read the broker's configuration";
  if (config_value(config, "acl_file")) return "the broker has an acl_file";
  if (config_value(config, "mount_point")) return "a listener has a mount_point";
  /* The other broker's clients get only the topics that the bridge lists. */
  if (config_value(config, "connection")) return "the broker has a bridge";
  size_t plugins = 0;
  for (size_t index = 0; index < config->count; index++) plugins += setting_loads_plugin(&config->settings[index]);
  return plugins > 1 ? "the broker has another plugin, which may check access" : NULL;
}

/* Writes a condition that holds on each topic that a literal of the expression could name. */
static void write_sources(FILE *out, const char *xpath) {
  fputs("false()", out);
  for (const char *open, *close; (open = strpbrk(xpath, "'\"")) && (close = strchr(open + 1, *open));) {
    xpath = close + 1;
    /* A prefix must end with a level, or 'p' would name both public/ and private/. */
    fprintf(out, close[-1] == '/' ? " or starts-with($topic, %.*s)" : " or $topic = %.*s", (int)(xpath - open), open);
  }
}

bool access_names_source(const char *xpath, const xsieve_namespace *namespaces, size_t namespace_count) {
  /* This only spares most rules the proof. */
  if (!strstr(xpath, "$topic")) return false;
  char *sources = NULL;
  size_t length;
  FILE *out = open_memstream(&sources, &length);
  if (!out) return false;
  write_sources(out, xpath);
  /* The literals are only candidates. It is the cover that proves that the rule matches on no other topic. */
  bool is_proved = false;
  if (fclose(out) == 0) xsieve_covers(sources, xpath, namespaces, namespace_count, &is_proved);
  free(sources);
  return is_proved;
}
