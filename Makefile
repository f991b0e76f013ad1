# $(BUILD)/tree is laid out as the installed prefix, and the program runs from there too.
# Each part adds its files to INSTALLED from a build.mk of its own.

VERSION := 0.3.0
RELEASE := metrihost-$(VERSION)
PREFIX ?= /usr/local
# A folder below PREFIX, given with or without it: LIBDIR=lib64
LIBDIR := lib
BUILD ?= build
CFLAGS ?= -O2 -g
# To cross-compile, give the tools' prefix: CROSS_COMPILE=aarch64-linux-gnu-
ifdef CROSS_COMPILE
CC := $(CROSS_COMPILE)gcc
FC := $(CROSS_COMPILE)gfortran
AR := $(CROSS_COMPILE)ar
LD := $(CROSS_COMPILE)ld
endif
OBJCOPY ?= $(CROSS_COMPILE)objcopy
PKG_CONFIG ?= $(CROSS_COMPILE)pkg-config
# Debian's python3-otf2 belongs to the system's Python, which need not be the first on PATH.
PYTHON ?= /usr/bin/python3

TREE := $(BUILD)/tree
# The program finds its modules by this relative path, so that an installed tree can move.
LIB_PATH := $(patsubst $(PREFIX:/=)/%,%,$(LIBDIR:/=))
ifneq ($(words $(LIB_PATH))$(filter /% ../% ./%,$(LIB_PATH)),1)
$(error LIBDIR must be a folder below PREFIX, such as lib64, and not '$(LIBDIR)')
endif
LIB_DIR := $(TREE)/$(LIB_PATH)
MODULE_DIR := $(LIB_DIR)/metrihost
DATA_DIR := $(TREE)/share/metrihost

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wstrict-prototypes \
	-Wold-style-definition -Wmissing-prototypes -Wno-unused-parameter \
	-Wno-missing-field-initializers $(if $(WERROR),-Werror)
SANITIZER := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
SOURCE_FLAGS = -std=gnu11 -D_GNU_SOURCE -DMETRIHOST_VERSION='"$(VERSION)"' \
	-DMETRIHOST_LIBDIR='"$(LIB_PATH)"' -Isdk/include $(PART_FLAGS)
COMPILE = $(CC) $(SOURCE_FLAGS) $(WARNINGS) -fPIC -fvisibility=hidden -pthread -MMD -MP $(CPPFLAGS) $(CFLAGS)
# Fewer mappings and no lazy binding, which shows in the time of a short run.
LINK = $(CC) -pthread -Wl,--as-needed,--gc-sections,-z,now,-z,noseparate-code $(CFLAGS) $(LDFLAGS)

Q := $(if $(V),,@)
# First line of a recipe: $(call step,CC)
step = @mkdir -p $(@D)$(if $(V),,; printf '  %-6s %s\n' $(1) $(@:$(BUILD)/%=%))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
# For code that is loaded into other programs, which have no sanitizer runtime.
plain_objects = $(patsubst %.c,$(BUILD)/plain/%.o,$(1))
have_package = $(shell $(PKG_CONFIG) --exists $(1) 2>/dev/null && echo yes)
package_flags = $(shell $(PKG_CONFIG) --cflags $(1) 2>/dev/null)
# With a run path to each library outside the system's folders. pkg-config would count the folders
# of LIBRARY_PATH, which environment modules set, among the system's.
package_libs = $(foreach flag,$(shell LIBRARY_PATH= $(PKG_CONFIG) --libs $(1) 2>/dev/null),$(flag) \
	$(patsubst -L%,-Xlinker -rpath=%,$(filter -L%,$(flag))))
have_header = $(shell $(CC) $(CPPFLAGS) -E -include $(1) -x c /dev/null >/dev/null 2>&1 && echo yes)

INSTALLED :=
# What the tests and `make bench` need built besides.
FIXTURES :=
BENCH_PROGRAMS :=
# Libraries that are absent, as Debian packages: those required, and "feature(package)" for others.
MISSING :=
LEFT_OUT :=
# Sentences that follow the list of MISSING.
ADVICE :=
# What clang-tidy needs to parse every file, and the generated headers among that.
LINT_FLAGS := -Ihost
LINT_NEEDS :=

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.PHONY: all requirements install uninstall dist deb demo clean

include sdk/build.mk host/build.mk plugins/build.mk sets/build.mk
include $(sort $(shell find sdk host plugins -mindepth 2 -name build.mk))
include test/build.mk $(sort $(shell find test -mindepth 2 -name build.mk))

MAN_PAGES := $(wildcard man/*.[137])
man_path = $(TREE)/share/man/man$(subst .,,$(suffix $(1)))/$(notdir $(1))
INSTALLED += $(foreach page,$(MAN_PAGES),$(call man_path,$(page)))
INSTALLED += $(TREE)/share/bash-completion/completions/metrihost

$(TREE)/share/bash-completion/completions/metrihost: scripts/completion.bash
	@install -D -m 644 $< $@

.SECONDEXPANSION:
$(TREE)/share/man/%: man/$$(notdir $$*)
	@install -D -m 644 $< $@

all: requirements $(INSTALLED)
	$(if $(LEFT_OUT),@echo 'Built without: $(strip $(LEFT_OUT))')

requirements:
	$(if $(strip $(MISSING)),$(error Missing: $(strip $(strip $(MISSING)). $(ADVICE)) On Debian and Ubuntu, \
	`make demo` installs these packages. For RHEL, SUSE, Spack and modules, see docs/building.md))

# Rewritten only when it changes, as when a library has been installed: then all is built again.
SETTINGS = $(VERSION) $(SANITIZE) $(LIB_PATH) $(strip $(HOST_FLAGS) $(HOST_LIBS) $(LEFT_OUT))
$(BUILD)/settings: requirements
	@mkdir -p $(@D) && echo '$(SETTINGS)' | cmp -s - $@ || echo '$(SETTINGS)' >$@

$(BUILD)/obj/%.o: %.c $(BUILD)/settings
	$(call step,CC)
	$(Q)$(COMPILE) $(SANITIZER) -c $< -o $@

$(BUILD)/plain/%.o: %.c $(BUILD)/settings
	$(call step,CC)
	$(Q)$(COMPILE) -c $< -o $@

install uninstall: export DESTINATION = $(DESTDIR)$(PREFIX)

install: all
	$(Q)PYTHON='$(PYTHON)' scripts/install-files $(TREE) $(INSTALLED:$(TREE)/%=%)

uninstall:
	$(Q)scripts/install-files --undo

# Of the last commit.
dist:
	@mkdir -p $(BUILD)
	git archive --prefix=$(RELEASE)/ -o $(BUILD)/$(RELEASE).tar.gz HEAD

deb: dist
	@scripts/install-packages build deb
	@rm -rf $(BUILD)/$(RELEASE) && tar -C $(BUILD) -xf $(BUILD)/$(RELEASE).tar.gz
	cd $(BUILD)/$(RELEASE) && MAKEFLAGS= dpkg-buildpackage --build=binary --no-sign
	@rm -rf $(BUILD)/$(RELEASE) && ls $(BUILD)/metrihost_$(VERSION)_*.deb

demo:
	@scripts/install-packages build
	@$(MAKE) --no-print-directory -j$$(nproc) all
	@rm -rf $(BUILD)/demo
	$(TREE)/bin/metrihost run -q -o $(BUILD)/demo -- \
		sh -c 'tar -cf - /usr/include 2>/dev/null | gzip | wc -c'
	$(TREE)/bin/metrihost report $(BUILD)/demo

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD) -name '*.d' -type f 2>/dev/null)
