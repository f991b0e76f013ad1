ifeq ($(call have_package,libprotobuf-c)$(if $(shell command -v protoc-c),yes),yesyes)
PERFETTO_CODE := $(BUILD)/generated/perfetto.pb-c
PERFETTO_FLAGS := -isystem $(dir $(PERFETTO_CODE)) $(shell $(PKG_CONFIG) --cflags libprotobuf-c)
PERFETTO_OBJECTS := $(call objects,$(wildcard host/export/perfetto/*.c) $(PERFETTO_CODE).c)

INSTALLED += $(MODULE_DIR)/export-perfetto.so
LINT_FLAGS += $(PERFETTO_FLAGS)
LINT_NEEDS += $(PERFETTO_CODE).c

$(PERFETTO_CODE).c: host/export/perfetto/perfetto.proto
	$(call step,GEN)
	$(Q)protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(PERFETTO_OBJECTS): PART_FLAGS += $(PERFETTO_FLAGS)
$(PERFETTO_OBJECTS): $(PERFETTO_CODE).c

$(MODULE_DIR)/export-perfetto.so: $(PERFETTO_OBJECTS) $(HOST_ARCHIVE)
	$(call step,LINK)
	$(Q)$(LINK) $(SANITIZER) -shared $^ $(shell $(PKG_CONFIG) --libs libprotobuf-c) $(HOST_LIBS) -o $@
else
LEFT_OUT += perfetto(libprotobuf-c-dev,protobuf-c-compiler)
endif
