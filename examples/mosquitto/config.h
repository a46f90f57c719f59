/* The broker's configuration, which the plugin reads for itself because the broker shows it only its own options. */
#ifndef CONFIG_H
#define CONFIG_H

#include <stdbool.h>
#include <stddef.h>

struct setting {
  char *key, *value;
};

/* The lines of mosquitto.conf, with those of each include_dir in its place. */
struct config {
  struct setting *settings;
  size_t count;
  /* Whether every file could be read. */
  bool is_whole;
};

struct config config_read(const char *path);
/* Reads the file that this process was given with -c. */
struct config config_of_broker(void);
void config_free(struct config *config);

/* The value of the last line with the key, or NULL. */
const char *config_value(const struct config *config, const char *key);
bool config_is_true(const struct config *config, const char *key);

bool setting_loads_plugin(const struct setting *setting);
/* The first line that loads a plugin with this text in the name of its file, or NULL. */
const struct setting *config_find_plugin(const struct config *config, const char *name);

#endif
