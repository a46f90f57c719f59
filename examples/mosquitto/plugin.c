/* A plugin for Mosquitto with two parts: clients attach filters to their subscriptions (filters/, from Mosquitto 2.1),
 * and the operator's rules publish messages again on other topics (copies.c). This file starts both, and passes on the
 * broker's events. docs/mqtt.md is the manual. All of it runs on the broker's main thread. */
#include "broker.h"

#include <stdlib.h>
#include <time.h>

#include "access.h"
#include "copies.h"
#include "filters/filters.h"
#include "options.h"
#include "text.h"

#define PLUGIN_INTERFACE 5
/* The broker's default for sys_interval, in seconds. */
#define SYS_INTERVAL 10

struct plugin {
  mosquitto_plugin_id_t *id;
  struct options options;
  /* From access_restriction(). It is never lifted, because a reload removes no plugin and no mount_point. */
  const char *restriction;
  /* Either may be NULL. */
  struct rules *rules;
  struct filters *filters;
  struct counters counters, published;
  bool has_published;
  uint64_t sys_interval, published_at;
};

/* Always succeeds, so that the original goes its way. */
static int on_message(int event, void *event_data, void *user_data) {
  (void)event;
  const struct mosquitto_evt_message *message = event_data;
  struct plugin *plugin = user_data;
  bool is_input = plugin->rules;
  if (plugin->options.input) mosquitto_topic_matches_sub(plugin->options.input, message->topic, &is_input);
  if (is_input) copies_publish(plugin->rules, plugin->restriction, message, &plugin->counters);
  return MOSQ_ERR_SUCCESS;
}

static int on_tick(int event, void *event_data, void *user_data) {
  (void)event;
  struct plugin *plugin = user_data;
  /* Mosquitto 2.1 then calls once a second, even when idle. 2.0 ignores this, and calls on each turn of its loop. */
  ((struct mosquitto_evt_tick *)event_data)->next_s = 1;
  if (plugin->filters) filters_tick(plugin->filters);
  /* If the clock is set back, the difference wraps around, and so is due. */
  uint64_t now = (uint64_t)time(NULL);
  if (plugin->sys_interval == 0 || now - plugin->published_at < plugin->sys_interval) return MOSQ_ERR_SUCCESS;
  if (plugin->rules) tally_measure(&plugin->counters.rules, plugin->rules->engine);
  /* A part that does not run here may run in another copy of the plugin, whose counters have the same topics. */
  const struct counters *before = plugin->has_published ? &plugin->published : NULL;
  if (plugin->rules) counters_publish("rules", &plugin->counters, before);
  if (plugin->filters) counters_publish("filters", &plugin->counters, before);
  plugin->published = plugin->counters, plugin->published_at = now, plugin->has_published = true;
  return MOSQ_ERR_SUCCESS;
}

/* Returns false if the rules file is bad. */
static bool load(struct plugin *plugin, const struct config *config) {
  const char *interval = config_value(config, "sys_interval"), *path = plugin->options.rules;
  if (!interval || !text_to_number(interval, &plugin->sys_interval)) plugin->sys_interval = SYS_INTERVAL;
  if (!path) return true;
  if (!plugin->restriction) plugin->restriction = access_restriction(config);
  struct rules *rules = rules_load(path, &plugin->options.engine, plugin->restriction);
  if (!rules) return false;
  rules_free(plugin->rules);
  plugin->rules = rules;
  log_line(MOSQ_LOG_NOTICE, "loaded %zu rule(s) from %s", rules->count, path);
  return true;
}

static int on_reload(int event, void *event_data, void *user_data) {
  (void)event, (void)event_data;
  struct plugin *plugin = user_data;
  struct config config = config_of_broker();
  if (!load(plugin, &config)) {
    plugin->counters.rules.refused++;
    log_line(MOSQ_LOG_ERR, "keeping the old rules%s", plugin->restriction ? " that name their source" : "");
  }
  if (plugin->filters) filters_reload(plugin->filters, &config);
  config_free(&config);
  /* Success keeps 2.0 from reloading its other plugins, and anything but success ends 2.1. */
  return broker_is_2_0() ? MOSQ_ERR_PLUGIN_DEFER : MOSQ_ERR_SUCCESS;
}

static const struct {
  int event;
  MOSQ_FUNC_generic_callback function;
} CALLBACKS[] = {{MOSQ_EVT_MESSAGE, on_message}, {MOSQ_EVT_TICK, on_tick}, {MOSQ_EVT_RELOAD, on_reload}};
enum { CALLBACK_COUNT = sizeof CALLBACKS / sizeof *CALLBACKS };

EXPORTED int mosquitto_plugin_version(int count, const int *supported) {
  for (int index = 0; index < count; index++)
    if (supported[index] == PLUGIN_INTERFACE) return PLUGIN_INTERFACE;
  return -1;
}

EXPORTED int mosquitto_plugin_init(mosquitto_plugin_id_t *id, void **user_data, struct mosquitto_opt *options,
                                   int count) {
  struct plugin *plugin = *user_data = allocated(calloc(1, sizeof *plugin));
  plugin->id = id;
  struct config config = config_of_broker();
  bool is_ready = options_read(&plugin->options, options, count) && load(plugin, &config) &&
                  filters_start(&plugin->filters, id, &plugin->options, &config, &plugin->counters.filters);
  config_free(&config);
  int status = is_ready ? MOSQ_ERR_SUCCESS : MOSQ_ERR_INVAL;
  for (int index = 0; index < CALLBACK_COUNT && !status; index++)
    status = mosquitto_callback_register(id, CALLBACKS[index].event, CALLBACKS[index].function, NULL, plugin);
  return status;
}

EXPORTED int mosquitto_plugin_cleanup(void *user_data, struct mosquitto_opt *options, int count) {
  (void)options, (void)count;
  struct plugin *plugin = user_data;
  if (!plugin) return MOSQ_ERR_SUCCESS;
  for (int index = 0; index < CALLBACK_COUNT; index++)
    mosquitto_callback_unregister(plugin->id, CALLBACKS[index].event, CALLBACKS[index].function, NULL);
  if (plugin->filters) filters_stop(plugin->filters);
  rules_free(plugin->rules);
  options_free(&plugin->options);
  free(plugin);
  return MOSQ_ERR_SUCCESS;
}
