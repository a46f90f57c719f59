# Needs xsieve installed where pkg-config finds it, and Mosquitto's headers. Clients' filters need those of 2.1.

CFLAGS ?= -O2 -Wall -Wextra
OUT ?= xsieve_mosquitto.so
CHECK ?= xsieve-mosquitto-check

has_filters := $(shell $(CC) $(CPPFLAGS) $(CFLAGS) -E -dM broker.h | grep HAS_FILTERS)
common := access.c config.c options.c rules.c text.c
plugin := plugin.c copies.c counters.c message.c packet.c \
	$(if $(has_filters),$(filter-out filters/absent.c,$(wildcard filters/*.c)),filters/absent.c)
headers := $(wildcard *.h filters/*.h)

build = $(CC) -std=c99 -iquote . $(CPPFLAGS) $(CFLAGS) $(shell pkg-config --cflags xsieve) $(filter %.c,$^) -o $@ \
	$(LDFLAGS) $(shell pkg-config --libs xsieve) -Wl,-rpath,"$(shell pkg-config --variable=libdir xsieve)"

.PHONY: all plugin
all: plugin $(CHECK)
plugin: $(OUT)

$(OUT): $(plugin) $(common) $(headers)
	$(build) -shared -fPIC -fvisibility=hidden -ldl

$(CHECK): check.c $(common) $(headers)
	$(build) -lmosquitto
