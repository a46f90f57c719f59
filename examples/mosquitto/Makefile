# Needs xsieve installed where pkg-config finds it, and Mosquitto's headers.

CFLAGS ?= -O2 -Wall -Wextra
OUT ?= xsieve_mosquitto.so

sources := plugin.c rules.c access.c expiry.c

$(OUT): $(sources) $(wildcard *.h)
	$(CC) -std=c99 $(CFLAGS) -shared -fPIC $(shell pkg-config --cflags xsieve) $(sources) -o $@ \
		$(LDFLAGS) $(shell pkg-config --libs xsieve) -ldl -Wl,-rpath,"$(shell pkg-config --variable=libdir xsieve)"
