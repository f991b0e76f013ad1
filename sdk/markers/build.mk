# A library for each runtime that loads a tool itself, so that no hook of ours is seen unasked; and
# one that is preloaded, for all the others.
MARKER_MODULES := $(patsubst %,$(MODULE_DIR)/libmetrihost-%.so,nvtx kokkos ompt markers)
# To link in the place of the tool's own.
MARKER_ARCHIVES := $(patsubst %,$(LIB_DIR)/libmetrihost-%.a,gptl caliper)
marker_objects = $(call plain_objects,$(patsubst %,sdk/markers/%.c,$(1)))

INSTALLED += $(MARKER_MODULES) $(MARKER_ARCHIVES)

$(BUILD)/plain/sdk/markers/%.o: PART_FLAGS += -Ihost $(REGION_FLAGS) -fno-plt

$(MODULE_DIR)/libmetrihost-nvtx.so: $(call marker_objects,nvtx)
$(MODULE_DIR)/libmetrihost-kokkos.so: $(call marker_objects,kokkos)
$(MODULE_DIR)/libmetrihost-ompt.so: $(call marker_objects,ompt)
$(MODULE_DIR)/libmetrihost-markers.so: \
	$(call marker_objects,likwid_papi gptl caliper real kokkos_variables)

$(MARKER_MODULES): $(LIB_DIR)/libmetrihost.so
	$(call step,LINK)
	$(Q)$(LINK) -shared $(filter %.o,$^) -L$(LIB_DIR) -lmetrihost -ldl \
		-Wl,-z,nodelete,-z,defs,-rpath,'$$ORIGIN/..' -o $@

# One object, whose inner names cannot clash with the program's.
$(MARKER_ARCHIVES): $(LIB_DIR)/libmetrihost-%.a: $(call marker_objects,% in_place/%)
	$(call step,AR)
	$(Q)$(LD) -r $^ -o $(BUILD)/plain/metrihost-$*.o
	$(Q)$(OBJCOPY) --localize-hidden $(BUILD)/plain/metrihost-$*.o
	$(Q)rm -f $@ && $(AR) rcs $@ $(BUILD)/plain/metrihost-$*.o
