#include "broker.h"

#include "access.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char UNREADABLE[] = "the plugin cannot read the broker's configuration";

/* What has been found in the configuration, which the broker does not show to plugins. */
struct survey {
  const char *restriction;
  int plugins;
};

static void read_config(struct survey *survey, const char *path, bool is_included);

static void read_directory(struct survey *survey, const char *path) {
  DIR *directory = opendir(path);
  if (!directory) survey->restriction = UNREADABLE;
  for (struct dirent *entry; directory && (entry = readdir(directory));) {
    char *extension = strrchr(entry->d_name, '.'), *file;
    if (!extension || strcmp(extension, ".conf") != 0) continue;
    if (asprintf(&file, "%s/%s", path, entry->d_name) < 0) survey->restriction = UNREADABLE;
    else read_config(survey, file, true), free(file);
  }
  if (directory) closedir(directory);
}

static bool loads_plugin(const char *key) {
  return !strcmp(key, "plugin") || !strcmp(key, "auth_plugin") || !strcmp(key, "global_plugin") ||
         !strcmp(key, "plugin_load");
}

static void read_config(struct survey *survey, const char *path, bool is_included) {
  FILE *file = fopen(path, "r");
  char *line = NULL, *rest;
  size_t capacity = 0;
  while (file && getline(&line, &capacity, file) >= 0) {
    const char *key = strtok_r(line, " \t\r\n", &rest), *value = key ? strtok_r(NULL, "\r\n", &rest) : NULL;
    if (!value) continue;
    if (!strcmp(key, "acl_file")) survey->restriction = "the broker has an acl_file";
    if (!strcmp(key, "mount_point")) survey->restriction = "a listener has a mount_point";
    /* The other broker's clients get only the topics that the bridge lists. */
    if (!strcmp(key, "connection")) survey->restriction = "the broker has a bridge";
    if (!strcmp(key, "include_dir") && !is_included) read_directory(survey, value);
    survey->plugins += loads_plugin(key);
  }
  if (!file || !feof(file)) survey->restriction = UNREADABLE;
  free(line);
  if (file) fclose(file);
}

const char *access_restriction(void) {
  struct survey survey = {0};
  FILE *arguments = fopen("/proc/self/cmdline", "r");
  char *argument = NULL;
  size_t capacity = 0;
  for (bool is_config = false; arguments && getdelim(&argument, &capacity, '\0', arguments) >= 0;) {
    if (is_config) read_config(&survey, argument, false);
    is_config = !strcmp(argument, "-c") || !strcmp(argument, "--config-file");
  }
  free(argument);
  if (arguments) fclose(arguments);
  if (survey.restriction) return survey.restriction;
  /* The configuration that the broker read has at least the line that loads this plugin. */
  if (survey.plugins == 0) return UNREADABLE;
  return survey.plugins > 1 ? "the broker has another plugin, which may check access" : NULL;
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
