# Needs xsieve installed where pkg-config finds it, and Mosquitto's headers.

CFLAGS ?= -O2 -Wall -Wextra
OUT ?= xsieve_mosquitto.so

$(OUT): plugin.c rules.c rules.h
	$(CC) -std=c99 $(CFLAGS) -shared -fPIC $(shell pkg-config --cflags xsieve) plugin.c rules.c -o $@ \
		$(LDFLAGS) $(shell pkg-config --libs xsieve) -Wl,-rpath,"$(shell pkg-config --variable=libdir xsieve)"
