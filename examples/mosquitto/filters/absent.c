/* Takes the place of this folder's other files in a plugin that is built with the headers of Mosquitto 2.0.
 *
 * That version does not show a plugin the properties of a message that it delivers, tells it of no subscription that is
 * granted, and makes each plugin that checks access either grant or deny when no other has an opinion. */
#include "broker.h"

#include "filters.h"
#include "text.h"

bool filters_start(struct filters **filters, mosquitto_plugin_id_t *plugin, const struct options *options,
                   const struct config *config, struct tally *tally) {
  (void)filters, (void)plugin, (void)config, (void)tally;
  const char *need = "clients' filters need Mosquitto 2.1, and a plugin that is built with its headers";
  if (!options->rules) log_line(MOSQ_LOG_ERR, "name the rules file with plugin_opt_rules; %s", need);
  else if (options->max_filters > 0) log_line(MOSQ_LOG_NOTICE, "%s", need);
  return options->rules;
}

/* Nothing has started, so these are never called. */
void filters_stop(struct filters *filters) { (void)filters; }
void filters_tick(struct filters *filters) { (void)filters; }
void filters_reload(struct filters *filters, const struct config *config) { (void)filters, (void)config; }
