ifeq ($(call have_package,babeltrace2),yes)
CTF_FLAGS := $(shell $(PKG_CONFIG) --cflags babeltrace2)
CTF_OBJECTS := $(call objects,$(wildcard host/export/ctf/*.c))

INSTALLED += $(MODULE_DIR)/export-ctf.so
LINT_FLAGS += $(CTF_FLAGS)

$(CTF_OBJECTS): PART_FLAGS += $(CTF_FLAGS)

$(MODULE_DIR)/export-ctf.so: $(CTF_OBJECTS) $(HOST_ARCHIVE)
	$(call step,LINK)
	$(Q)$(LINK) $(SANITIZER) -shared $^ $(shell $(PKG_CONFIG) --libs babeltrace2) $(HOST_LIBS) -o $@
else
LEFT_OUT += ctf(libbabeltrace2-dev)
endif
