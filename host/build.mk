# Every C file directly in these folders is part of the program. Unit tests link the same archive.
HOST_FOLDERS := analysis base campaign check cli common export job model record report trace \
	$(addprefix trace/,convert otf2 read)
HOST_SOURCES := $(wildcard $(HOST_FOLDERS:%=host/%/*.c))
HOST_ARCHIVE := $(BUILD)/host.a
HOST_PACKAGES := otf2 json-c

ifeq ($(call have_package,yaml-0.1),yes)
HOST_PACKAGES += yaml-0.1
else
HOST_SOURCES := $(filter-out host/campaign/document.c host/campaign/plan_file.c host/campaign/values.c, \
	$(HOST_SOURCES)) \
	host/campaign/without_yaml/plan_file.c
LEFT_OUT += campaign-files(libyaml-dev)
endif

HOST_FLAGS := -Ihost $(shell $(PKG_CONFIG) --cflags $(HOST_PACKAGES) 2>/dev/null)
HOST_LIBS := $(shell $(PKG_CONFIG) --libs $(HOST_PACKAGES) 2>/dev/null) -lm -ldl

# Loading these three is a tenth of a short run, so the program takes their archives where there
# are any. SHARED=1 is for packagers; a sanitizer tells a library's leaks from ours by its file.
archive_of = $(if $(SHARED)$(SANITIZE),,$(filter /%,$(shell $(CC) -print-file-name=lib$(1:-l%=%).a)))
PROGRAM_LIBS = $(foreach flag,$(HOST_LIBS),$(if $(filter -lm -ldl,$(flag)),$(flag),$(or \
	$(call archive_of,$(flag)),$(flag))))

MISSING += $(if $(call have_header,stdio.h),,gcc libc6-dev)
MISSING += $(if $(shell command -v $(PKG_CONFIG)),,pkg-config)
MISSING += $(if $(call have_package,otf2),,libopen-trace-format2-dev)
MISSING += $(if $(call have_package,json-c),,libjson-c-dev)
MISSING += $(if $(call have_header,uthash.h),,uthash-dev)
MISSING := $(strip $(MISSING))
LINT_FLAGS += $(HOST_FLAGS)
INSTALLED += $(TREE)/bin/metrihost

$(BUILD)/obj/host/%.o $(BUILD)/plain/host/%.o: PART_FLAGS += $(HOST_FLAGS)

# A part may add objects of its own to this rule.
$(HOST_ARCHIVE): $(call objects,$(filter-out host/cli/%,$(HOST_SOURCES)))
	$(call step,AR)
	$(Q)rm -f $@ && $(AR) qcs $@ $^

$(TREE)/bin/metrihost: $(call objects,$(filter host/cli/%,$(HOST_SOURCES))) $(HOST_ARCHIVE)
	$(call step,LINK)
	$(Q)$(LINK) $(SANITIZER) $^ $(PROGRAM_LIBS) -o $@
