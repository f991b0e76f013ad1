INSTALLED += $(MODULE_DIR)/selftest-workload

# As distributions build programs: stacks must be whole without frame pointers.
$(call plain_objects,host/helpers/workload/main.c): PART_FLAGS += -fomit-frame-pointer

# With -rdynamic, the functions that are sampled keep their names when a package is stripped.
$(MODULE_DIR)/selftest-workload: $(call plain_objects,host/helpers/workload/main.c)
	$(call step,LINK)
	$(Q)$(LINK) -rdynamic $^ -o $@
