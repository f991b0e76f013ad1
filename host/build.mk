# Every C file below host/ is part of the program, but for these, which have rules of their own.
BUILT_APART := $(addprefix host/,inject/% helpers/% export/ctf/% export/perfetto/% \
	campaign/without_yaml/%)
HOST_SOURCES := $(filter-out $(BUILT_APART),$(sort $(shell find host -name '*.c')))
# The program without its command line. Export modules, unit tests and fuzzers link it too.
HOST_ARCHIVE := $(BUILD)/host.a
# host/common without a sanitizer, for the agent, the region library and the helper programs.
COMMON_ARCHIVE := $(BUILD)/common.a

# OTF2 comes from pkg-config if that has a recent one, and otherwise from otf2-config.
OTF2_CONFIG ?= $(if $(call have_package,'otf2 >= 3.0'),,otf2-config)
ifeq ($(OTF2_CONFIG),)
HOST_FLAGS := $(call package_flags,otf2)
HOST_LIBS := $(call package_libs,otf2)
else
OTF2_VERSION := $(lastword $(shell $(OTF2_CONFIG) --version 2>/dev/null))
ifeq ($(filter-out 0.% 1.% 2.%,$(OTF2_VERSION)),)
MISSING += libopen-trace-format2-dev
OTF2_FOUND := $(or $(OTF2_VERSION),$(shell $(PKG_CONFIG) --modversion otf2 2>/dev/null),none)
ADVICE += OTF2 must be 3.0 or later; found: $(OTF2_FOUND). To use one in another prefix, load its \
	module, or give OTF2_CONFIG=PREFIX/bin/otf2-config.
else
# Its --ldflags has the run path.
HOST_FLAGS := $(shell $(OTF2_CONFIG) --cppflags)
HOST_LIBS := $(shell $(OTF2_CONFIG) --ldflags) $(shell $(OTF2_CONFIG) --libs)
endif
endif
HOST_FLAGS += -Ihost
HOST_LIBS += -lm -ldl

ifeq ($(call have_package,yaml-0.1),yes)
HOST_FLAGS += $(call package_flags,yaml-0.1)
HOST_LIBS += $(call package_libs,yaml-0.1)
else
HOST_SOURCES := $(filter-out $(addprefix host/campaign/,document.c plan_file.c values.c), \
	$(HOST_SOURCES)) host/campaign/without_yaml/plan_file.c
LEFT_OUT += campaign-files(libyaml-dev)
endif

MISSING += $(if $(call have_header,stdio.h),,gcc libc6-dev)
MISSING += $(if $(shell command -v $(PKG_CONFIG)),,pkg-config)
MISSING += $(if $(call have_header,uthash.h),,uthash-dev)
LINT_FLAGS += $(HOST_FLAGS)
INSTALLED += $(TREE)/bin/metrihost

$(BUILD)/obj/host/%.o $(BUILD)/plain/host/%.o: PART_FLAGS += $(HOST_FLAGS)

# A part may add objects of its own to HOST_ARCHIVE.
$(HOST_ARCHIVE): $(call objects,$(filter-out host/cli/%,$(HOST_SOURCES)))
$(COMMON_ARCHIVE): $(call plain_objects,$(filter host/common/%,$(HOST_SOURCES)))
$(HOST_ARCHIVE) $(COMMON_ARCHIVE):
	$(call step,AR)
	$(Q)rm -f $@ && $(AR) qcs $@ $^

$(TREE)/bin/metrihost: $(call objects,$(filter host/cli/%,$(HOST_SOURCES))) $(HOST_ARCHIVE)
	$(call step,LINK)
	$(Q)$(LINK) $(SANITIZER) $^ $(HOST_LIBS) -o $@
