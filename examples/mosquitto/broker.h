/* Mosquitto's headers, for 2.0 and for 2.1. Include this first. */
#ifndef BROKER_H
#define BROKER_H

#define _GNU_SOURCE
#include <dlfcn.h>

#include <mosquitto.h>
/* From 2.1 on, mosquitto.h includes these, and including them again gives a warning. */
#if LIBMOSQUITTO_VERSION_NUMBER < 2001000
#include <mosquitto_broker.h>
#include <mosquitto_plugin.h>
#include <mqtt_protocol.h>
#else
/* Clients' filters need calls and events that 2.0 lacks. The Makefile looks for this name too. */
#define HAS_FILTERS
#endif

/* The broker loads plugins into one namespace, so every name without this mark is hidden. */
#define EXPORTED __attribute__((visibility("default")))

/* The headers cannot tell, because 2.1 also loads a plugin that was built with those of 2.0. */
static inline bool broker_is_2_0(void) {
  static int is_2_0 = -1;
  if (is_2_0 < 0) is_2_0 = !dlsym(RTLD_DEFAULT, "mosquitto_plugin_set_info");
  return is_2_0;
}

#endif
