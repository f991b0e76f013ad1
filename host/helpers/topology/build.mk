ifeq ($(call have_package,'hwloc >= 2.1'),yes)
TOPOLOGY_FLAGS := $(call package_flags,hwloc)
INSTALLED += $(MODULE_DIR)/topology
LINT_FLAGS += $(TOPOLOGY_FLAGS)

$(call plain_objects,host/helpers/topology/main.c): PART_FLAGS += $(TOPOLOGY_FLAGS)

$(MODULE_DIR)/topology: $(call plain_objects,host/helpers/topology/main.c)
	$(call step,LINK)
	$(Q)$(LINK) $^ $(call package_libs,hwloc) -o $@
else
LEFT_OUT += topology(libhwloc-dev)
endif
