INSTALLED += $(MODULE_DIR)/metrihost-worker

# Plugins crash here by right, so no sanitizer; and nothing is exported that could clash with them.
$(MODULE_DIR)/metrihost-worker: $(call plain_objects,$(wildcard host/helpers/worker/*.c) \
		host/base/memory.c host/base/text.c) $(COMMON_ARCHIVE)
	$(call step,LINK)
	$(Q)$(LINK) $^ -ldl -o $@
