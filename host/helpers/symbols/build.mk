# Debian has libiberty's headers in a folder of their own.
DEMANGLE_HEADER := $(firstword $(foreach header,libiberty/demangle.h demangle.h,\
	$(if $(call have_header,$(header)),$(header))))

ifeq ($(call have_package,libdw liblzma)$(if $(DEMANGLE_HEADER),,no),yes)
SYMBOLS_FLAGS := $(call package_flags,libdw liblzma) -DLIBIBERTY_DEMANGLE_H='<$(DEMANGLE_HEADER)>'
SYMBOLS_LIBS := $(call package_libs,libdw libelf liblzma) -liberty
SYMBOLS_SOURCES := $(wildcard host/helpers/symbols/*.c)

INSTALLED += $(MODULE_DIR)/metrihost-symbols
LINT_FLAGS += $(SYMBOLS_FLAGS)

$(call objects,$(SYMBOLS_SOURCES)): PART_FLAGS += $(SYMBOLS_FLAGS)

$(MODULE_DIR)/metrihost-symbols: $(call objects,$(SYMBOLS_SOURCES)) $(HOST_ARCHIVE)
	$(call step,LINK)
	$(Q)$(LINK) $(SANITIZER) $^ $(SYMBOLS_LIBS) -o $@

$(BUILD)/fuzz/symbols: $(call objects,$(filter-out %/main.c,$(SYMBOLS_SOURCES)))
$(BUILD)/fuzz/symbols: private HOST_LIBS += $(SYMBOLS_LIBS)
else
LEFT_OUT += stacks(libdw-dev,libiberty-dev,liblzma-dev)
endif
