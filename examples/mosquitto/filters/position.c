#include "broker.h"

#include "position.h"

#include <link.h>
#include <string.h>

#include "text.h"

/* It is exported so that a copy of the plugin's file can find it. */
EXPORTED bool xsieve_mosquitto_runs_filters;

static const struct link_map *own_library(void) {
  static const char inside;
  Dl_info info;
  void *library = NULL;
  return dladdr1(&inside, &info, &library, RTLD_DL_LINKMAP) ? library : NULL;
}

/* The broker loads and starts each plugin before the next, so the order of libraries is the order of asking. */
static const void *find_in_earlier_library(const char *symbol) {
  const void *found = NULL;
  for (const struct link_map *library = own_library(); !found && library && (library = library->l_prev);) {
    void *handle = *library->l_name ? dlopen(library->l_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (handle) found = dlsym(handle, symbol), dlclose(handle);
  }
  return found;
}

const char *position_fault(const struct config *config) {
  const struct link_map *library = own_library();
  const struct setting *line = library ? config_find_plugin(config, basename(library->l_name)) : NULL;
  if (!line || !config->is_whole) return "the plugin cannot read the broker's configuration";
  if (find_in_earlier_library("mosquitto_plugin_version") || find_in_earlier_library("mosquitto_auth_plugin_version"))
    return "another plugin is loaded before this one; put this one's line first";
  if (text_equals(line->key, "global_plugin")) return NULL;
  bool is_for_one_listener = text_equals(line->key, "plugin_load") || config_is_true(config, "per_listener_settings");
  return is_for_one_listener ? "the plugin is loaded for some listeners only; load it with global_plugin" : NULL;
}

bool position_is_taken(void) {
  static const char flag[] = "xsieve_mosquitto_runs_filters";
  const bool *of_copy = find_in_earlier_library(flag);
  return xsieve_mosquitto_runs_filters = xsieve_mosquitto_runs_filters || (of_copy && *of_copy);
}

void position_take(void) { xsieve_mosquitto_runs_filters = true; }
