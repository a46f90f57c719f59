/* The plugin_opt_ lines of mosquitto.conf. */
#ifndef OPTIONS_H
#define OPTIONS_H

#include "broker.h"

#include <xsieve.h>

/* A text that is not given is NULL. */
struct options {
  const char *rules;
  /* The topic filter of the messages that the rules see. */
  const char *input;
  const char *state_file;
  /* For each client. */
  size_t max_filters;
  xsieve_options engine;
};

/* Logs what is wrong, and then returns false. Either way, free the options. */
bool options_read(struct options *options, const struct mosquitto_opt *given, int count);
void options_free(struct options *options);

#endif
