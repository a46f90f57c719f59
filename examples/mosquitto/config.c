#include "broker.h"

#include "config.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "text.h"

static void read_file(struct config *config, const char *path, bool is_included);

static void read_directory(struct config *config, const char *path) {
  struct dirent **entries = NULL;
  int count = scandir(path, &entries, NULL, alphasort);
  if (count < 0) config->is_whole = false;
  for (int index = 0; index < count; index++) {
    char *file = text_format("%s/%s", path, entries[index]->d_name);
    if (text_equals(strrchr(entries[index]->d_name, '.'), ".conf")) read_file(config, file, true);
    free(file), free(entries[index]);
  }
  free(entries);
}

static void read_file(struct config *config, const char *path, bool is_included) {
  FILE *file = fopen(path, "r");
  char *line = NULL, *rest;
  size_t capacity = 0;
  while (file && getline(&line, &capacity, file) >= 0) {
    char *key = strtok_r(line, " \t\r\n", &rest), *value = key ? strtok_r(NULL, "\r\n", &rest) : NULL;
    if (!value || *key == '#') continue;
    value = text_trim(value);
    config->settings = allocated(realloc(config->settings, (config->count + 1) * sizeof *config->settings));
    config->settings[config->count++] = (struct setting){text_copy(key), text_copy(value)};
    if (text_equals(key, "include_dir") && !is_included) read_directory(config, value);
  }
  if (!file || !feof(file)) config->is_whole = false;
  free(line);
  if (file) fclose(file);
}

struct config config_read(const char *path) {
  struct config config = {.is_whole = true};
  read_file(&config, path, false);
  return config;
}

struct config config_of_broker(void) {
  struct config config = {.is_whole = true};
  FILE *arguments = fopen("/proc/self/cmdline", "r");
  char *argument = NULL;
  size_t capacity = 0;
  for (bool is_config = false; arguments && getdelim(&argument, &capacity, '\0', arguments) >= 0;) {
    if (is_config) read_file(&config, argument, false);
    is_config = text_equals(argument, "-c") || text_equals(argument, "--config-file");
  }
  free(argument);
  if (arguments) fclose(arguments);
  /* The configuration that the broker read has at least the line that loads this plugin. */
  if (!config_find_plugin(&config, "")) config.is_whole = false;
  return config;
}

void config_free(struct config *config) {
  for (size_t index = 0; index < config->count; index++)
    free(config->settings[index].key), free(config->settings[index].value);
  free(config->settings);
}

const char *config_value(const struct config *config, const char *key) {
  for (size_t index = config->count; index-- > 0;)
    if (text_equals(config->settings[index].key, key)) return config->settings[index].value;
  return NULL;
}

bool config_is_true(const struct config *config, const char *key) {
  const char *value = config_value(config, key);
  return text_equals(value, "true") || text_equals(value, "1");
}

bool setting_loads_plugin(const struct setting *setting) {
  return text_equals(setting->key, "plugin") || text_equals(setting->key, "auth_plugin") ||
         text_equals(setting->key, "global_plugin") || text_equals(setting->key, "plugin_load");
}

const struct setting *config_find_plugin(const struct config *config, const char *name) {
  for (size_t index = 0; index < config->count; index++) {
    const struct setting *setting = &config->settings[index];
    if (setting_loads_plugin(setting) && strstr(basename(setting->value), name)) return setting;
  }
  return NULL;
}
