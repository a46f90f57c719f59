/* xsieve-mosquitto-check: reads a rules file with the plugin's own code, under the options and the access settings of
 * a broker's configuration, so that a file that passes here is one that a reload accepts. */
#include "broker.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "access.h"
#include "options.h"
#include "rules.h"
#include "text.h"

static const char USAGE[] = "Usage: xsieve-mosquitto-check MOSQUITTO.CONF [RULES]\n"
                            "Checks the plugin's options and its rules file, or RULES in place of that file.\n";

/* Stands in for the broker's log. */
void mosquitto_log_printf(int level, const char *format, ...) {
  (void)level;
  va_list arguments;
  va_start(arguments, format);
  vfprintf(stderr, format, arguments);
  va_end(arguments);
  fputc('\n', stderr);
}

/* A plugin's options are the lines between its own and the next plugin's. */
static bool read_options(struct options *options, const struct config *config, const struct setting *plugin) {
  struct mosquitto_opt *given = allocated(calloc(config->count, sizeof *given));
  int count = 0;
  for (const struct setting *at = plugin + 1; at < config->settings + config->count && !setting_loads_plugin(at); at++)
    if (text_starts_with(at->key, "plugin_opt_") || text_starts_with(at->key, "auth_opt_"))
      given[count++] = (struct mosquitto_opt){strstr(at->key, "_opt_") + strlen("_opt_"), at->value};
  bool is_good = options_read(options, given, count);
  free(given);
  return is_good;
}

/* Only an engine can judge the costs file, and some of the limits. */
static bool check_engine(const xsieve_options *options) {
  xsieve_engine *engine = xsieve_engine_new_with(options, sizeof *options);
  if (!engine) {
    log_line(MOSQ_LOG_ERR, "%s", xsieve_last_error());
    return false;
  }
  xsieve_engine_free(engine);
  return true;
}

static bool check_rules(const char *path, const struct options *options, const struct config *config) {
  if (!path) return check_engine(&options->engine) && puts("the options are good, and name no rules file") >= 0;
  struct rules *rules = rules_load(path, &options->engine, access_restriction(config));
  if (!rules) return false;
  printf("%s: %zu rule(s)\n", path, rules->count);
  rules_free(rules);
  return true;
}

/* The configuration may load the plugin several times, as for each listener. */
static bool check_each_plugin(const struct config *config, const char *rules) {
  bool is_good = true;
  struct config rest = *config;
  for (const struct setting *plugin; (plugin = config_find_plugin(&rest, "xsieve"));) {
    struct options options;
    is_good &= read_options(&options, config, plugin) && check_rules(rules ? rules : options.rules, &options, config);
    options_free(&options);
    size_t passed = (size_t)(plugin + 1 - rest.settings);
    rest.settings += passed, rest.count -= passed;
  }
  return is_good;
}

int main(int count, char **arguments) {
  if (count == 2 && (text_equals(arguments[1], "--help") || text_equals(arguments[1], "-h")))
    return fputs(USAGE, stdout) < 0;
  if (count < 2 || count > 3) return fputs(USAGE, stderr), 2;
  struct config config = config_read(arguments[1]);
  bool is_good = false;
  if (!config.is_whole) log_line(MOSQ_LOG_ERR, "cannot read %s, or a file that it includes", arguments[1]);
  else if (!config_find_plugin(&config, "xsieve"))
    log_line(MOSQ_LOG_ERR, "%s loads no plugin with `xsieve` in its name", arguments[1]);
  else is_good = check_each_plugin(&config, arguments[2]);
  config_free(&config);
  return !is_good;
}
