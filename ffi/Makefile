# Builds and installs the C library on ELF systems:
#
#     make install [PREFIX=/usr/local] [LIBDIR=PREFIX/lib] [DESTDIR=]

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
PROFILE ?= release
CARGO ?= cargo
CARGO_TARGET_DIR ?= ../target
NM ?= nm
OBJCOPY ?= objcopy

absolute = $(if $(filter /%,$(firstword $1)),$1,$(CURDIR)/$1)
includedir := $(call absolute,$(PREFIX))/include
docdir := $(call absolute,$(PREFIX))/share/doc/xsieve
libdir := $(call absolute,$(LIBDIR))
version := $(shell sed -n 's/^\#define XSIEVE_VERSION "\(.*\)"/\1/p' include/xsieve.h)
major := $(firstword $(subst ., ,$(version)))
built := $(CARGO_TARGET_DIR)/$(patsubst dev,debug,$(PROFILE))
out := $(built)/c

# Listed so that `make && sudo make install` needs no cargo as root.
sources := Makefile Cargo.toml build.rs ../Cargo.toml ../Cargo.lock ../engine/Cargo.toml $(shell find src ../engine/src)

# Writes the template packaging/$1.in into the directory $2 of libdir.
fill = sed -e 's|@INCLUDEDIR@|$(includedir)|' -e 's|@LIBDIR@|$(libdir)|' \
	-e 's|@VERSION@|$(version)|' -e 's|@MAJOR@|$(major)|' packaging/$1.in > "$(DESTDIR)$(libdir)/$2/$1" \
	&& chmod 644 "$(DESTDIR)$(libdir)/$2/$1"

.PHONY: all install
all: $(out)/libxsieve.a

# The archive is one object whose only global symbols are xsieve_*, so that it links beside other Rust libraries.
$(out)/libxsieve.a: $(sources)
	$(CARGO) build --locked --package xsieve-ffi --profile $(PROFILE) --target-dir $(CARGO_TARGET_DIR)
	mkdir -p $(out)
	cp $(built)/libxsieve_ffi.so $(out)/libxsieve.so
	$(LD) -r --gc-sections --force-group-allocation -o $(out)/xsieve.o \
		$$($(NM) -D --defined-only $(out)/libxsieve.so | sed 's/.* /-u /') $(built)/libxsieve_ffi.a
	$(OBJCOPY) --wildcard --keep-global-symbol='xsieve_*' --remove-section='.llvm*' $(out)/xsieve.o
	$(AR) rcs $@ $(out)/xsieve.o

install: all
	install -d "$(DESTDIR)$(includedir)" "$(DESTDIR)$(docdir)" "$(DESTDIR)$(libdir)/pkgconfig" "$(DESTDIR)$(libdir)/cmake/xsieve"
	install -m 644 include/* "$(DESTDIR)$(includedir)"
	install -m 644 ../LICENSE-* "$(DESTDIR)$(docdir)"
	install -m 644 $(out)/libxsieve.a "$(DESTDIR)$(libdir)"
	install -m 755 $(out)/libxsieve.so "$(DESTDIR)$(libdir)/libxsieve.so.$(version)"
	ln -sf libxsieve.so.$(version) "$(DESTDIR)$(libdir)/libxsieve.so.$(major)"
	ln -sf libxsieve.so.$(major) "$(DESTDIR)$(libdir)/libxsieve.so"
	$(call fill,xsieve.pc,pkgconfig)
	$(call fill,xsieve-config.cmake,cmake/xsieve)
	$(call fill,xsieve-config-version.cmake,cmake/xsieve)
