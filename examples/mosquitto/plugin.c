/* A plugin for Mosquitto 2.0 and 2.1: a message that matches a rule is published again on the rule's topic.
 * docs/c.md tells how to set it up. The broker calls it from one thread only. */
#include "broker.h"

#include <stdlib.h>
#include <string.h>

#include "access.h"
#include "expiry.h"
#include "rules.h"

#define PLUGIN_INTERFACE 5
#define TOPIC "topic"

struct plugin {
  mosquitto_plugin_id_t *id;
  char *path;
  /* The topic filter of the messages to match, or NULL for all. */
  char *input;
  /* From access_restriction(). It is never lifted, because a reload removes no plugin and no mount_point. */
  const char *restriction;
  struct rules *rules;
  uint64_t messages;
};

static void publish(const char *topic, const struct mosquitto_evt_message *message) {
  mosquitto_property *properties = NULL;
  uint32_t expiry = expiry_of(message);
  /* mosquitto_broker_publish_copy() would upset the broker's count of its memory. */
  void *payload = mosquitto_malloc(message->payloadlen);
  if (payload && !(expiry && mosquitto_property_add_int32(&properties, MQTT_PROP_MESSAGE_EXPIRY_INTERVAL, expiry))) {
    memcpy(payload, message->payload, message->payloadlen);
    /* With a client id in place of NULL, the broker would skip its access lists. */
    if (!mosquitto_broker_publish(NULL, topic, (int)message->payloadlen, payload, message->qos, false, properties))
      return;
  }
  mosquitto_property_free_all(&properties);
  mosquitto_free(payload);
  mosquitto_log_printf(MOSQ_LOG_ERR, "xsieve: out of memory; a message for %s is lost", topic);
}

static bool is_input(const struct plugin *plugin, const char *topic) {
  bool is_match = !plugin->input;
  if (plugin->input) mosquitto_topic_matches_sub(plugin->input, topic, &is_match);
  return is_match;
}

static void log_undecided(const struct rules *rules, const char *topic) {
  const uint32_t *lines;
  size_t count;
  if (xsieve_undecided(rules->matcher, &lines, &count) != XSIEVE_OK) return;
  mosquitto_log_printf(MOSQ_LOG_WARNING, "xsieve: %zu rule(s) undecided, such as line %lu, for a message on %s", count,
                       (unsigned long)lines[0], topic);
}

/* Mosquitto 2.1 gives NULL for an empty name or value, and takes the others from its own allocator. */
static void free_text(const char *text) { (broker_is_2_0() ? free : mosquitto_free)((char *)text); }

static xsieve_property property(const char *name, const char *value) {
  return (xsieve_property){name, name ? strlen(name) : 0, value, value ? strlen(value) : 0};
}

static const mosquitto_property *user_property(const mosquitto_property *from, char **name, char **value) {
  return mosquitto_property_read_string_pair(from, MQTT_PROP_USER_PROPERTY, name, value, false);
}

static size_t count_user_properties(const mosquitto_property *from) {
  size_t count = 0;
  for (; from; from = mosquitto_property_next(from))
    if (mosquitto_property_identifier(from) == MQTT_PROP_USER_PROPERTY) count++;
  return count;
}

/* Matches the payload, with $topic and the user properties of MQTT 5. Returns false if memory ran out. */
static bool match(xsieve_matcher *matcher, const struct mosquitto_evt_message *message, xsieve_status *status,
                  const uint32_t **lines, size_t *count) {
  size_t unread = count_user_properties(message->properties), used = 1;
  xsieve_property only, *list = unread ? calloc(1 + unread, sizeof *list) : &only;
  if (!list) return false;
  list[0] = property(TOPIC, message->topic);
  char *name, *value;
  const mosquitto_property *at = message->properties;
  for (; unread && (at = user_property(at, &name, &value)); unread--) {
    /* The publisher must not add to $topic. */
    if (name && strcmp(name, TOPIC) == 0) free_text(name), free_text(value);
    else list[used++] = property(name, value);
    at = mosquitto_property_next(at);
  }
  if (!unread) *status = xsieve_match_with(matcher, message->payload, message->payloadlen, list, used, lines, count);
  while (--used) free_text(list[used].name), free_text(list[used].value);
  if (list != &only) free(list);
  return !unread;
}

/* Always succeeds, so that the original goes its way. */
static int on_message(int event, void *event_data, void *user_data) {
  (void)event;
  const struct mosquitto_evt_message *message = event_data;
  struct plugin *plugin = user_data;
  const struct rules *rules = plugin->rules;
  if (!is_input(plugin, message->topic)) return MOSQ_ERR_SUCCESS;

  const uint32_t *lines;
  size_t count;
  xsieve_status status = XSIEVE_OK;
  if (!match(rules->matcher, message, &status, &lines, &count)) {
    mosquitto_log_printf(MOSQ_LOG_ERR, "xsieve: out of memory; a message on %s is not matched", message->topic);
    return MOSQ_ERR_SUCCESS;
  }
  if (status == XSIEVE_UNDECIDED) {
    log_undecided(rules, message->topic);
  } else if (status != XSIEVE_OK) {
    int level = status == XSIEVE_BAD_MESSAGE ? MOSQ_LOG_DEBUG : MOSQ_LOG_ERR;
    mosquitto_log_printf(level, "xsieve: %s, in a message on %s", xsieve_last_error(), message->topic);
  }

  /* The broker does not show a plugin its own copies, but a bridge or a client may send one back. */
  if (count == 0 || rules_publish_on(rules, message->topic)) return MOSQ_ERR_SUCCESS;
  plugin->messages++;
  for (size_t index = 0; index < count; index++) {
    const struct rule *rule = &rules->by_line[lines[index]];
    /* Such a rule is left over from before the restriction, which has made its file a bad one. */
    if (plugin->restriction && !rule->names_source) continue;
    struct destination *destination = rule->destination;
    if (destination->last_message != plugin->messages) publish(destination->topic, message);
    destination->last_message = plugin->messages;
  }
  return MOSQ_ERR_SUCCESS;
}

static bool load(struct plugin *plugin) {
  if (!plugin->restriction) plugin->restriction = access_restriction();
  struct rules *rules = rules_load(plugin->path, plugin->restriction);
  if (!rules) return false;
  rules_free(plugin->rules);
  plugin->rules = rules;
  mosquitto_log_printf(MOSQ_LOG_NOTICE, "xsieve: loaded %zu rule(s) from %s", rules->count, plugin->path);
  return true;
}

static int on_reload(int event, void *event_data, void *user_data) {
  (void)event, (void)event_data;
  struct plugin *plugin = user_data;
  if (!load(plugin))
    mosquitto_log_printf(MOSQ_LOG_ERR, "xsieve: keeping the old rules%s",
                         plugin->restriction ? " that name their source" : "");
  /* Success keeps 2.0 from reloading its other plugins, and anything but success ends 2.1. */
  return broker_is_2_0() ? MOSQ_ERR_PLUGIN_DEFER : MOSQ_ERR_SUCCESS;
}

static bool refuse(const char *why, const char *detail) {
  mosquitto_log_printf(MOSQ_LOG_ERR, "xsieve: %s%s", why, detail);
  return false;
}

static bool configure(struct plugin *plugin, const struct mosquitto_opt *options, int count) {
  for (int index = 0; index < count; index++) {
    const char *key = options[index].key;
    char **setting = strcmp(key, "rules") == 0 ? &plugin->path : strcmp(key, "input") == 0 ? &plugin->input : NULL;
    if (!setting) return refuse("the options are plugin_opt_rules and plugin_opt_input, not plugin_opt_", key);
    if (*setting) return refuse("give this only once: plugin_opt_", key);
    if (!(*setting = mosquitto_strdup(options[index].value))) return refuse("out of memory", "");
  }
  if (plugin->input && mosquitto_sub_topic_check(plugin->input))
    return refuse("plugin_opt_input is not a topic filter: ", plugin->input);
  return plugin->path || refuse("name the rules file with plugin_opt_rules", "");
}

int mosquitto_plugin_version(int count, const int *supported) {
  for (int index = 0; index < count; index++)
    if (supported[index] == PLUGIN_INTERFACE) return PLUGIN_INTERFACE;
  return -1;
}

int mosquitto_plugin_init(mosquitto_plugin_id_t *id, void **user_data, struct mosquitto_opt *options, int count) {
  struct plugin *plugin = *user_data = calloc(1, sizeof *plugin);
  if (!plugin) return MOSQ_ERR_NOMEM;
  plugin->id = id;
  if (!configure(plugin, options, count) || !load(plugin)) return MOSQ_ERR_INVAL;
  int status = mosquitto_callback_register(id, MOSQ_EVT_MESSAGE, on_message, NULL, plugin);
  return status ? status : mosquitto_callback_register(id, MOSQ_EVT_RELOAD, on_reload, NULL, plugin);
}

int mosquitto_plugin_cleanup(void *user_data, struct mosquitto_opt *options, int count) {
  (void)options, (void)count;
  struct plugin *plugin = user_data;
  if (!plugin) return MOSQ_ERR_SUCCESS;
  mosquitto_callback_unregister(plugin->id, MOSQ_EVT_MESSAGE, on_message, NULL);
  mosquitto_callback_unregister(plugin->id, MOSQ_EVT_RELOAD, on_reload, NULL);
  rules_free(plugin->rules);
  mosquitto_free(plugin->path);
  mosquitto_free(plugin->input);
  free(plugin);
  return MOSQ_ERR_SUCCESS;
}
