INSTALLED += $(MODULE_DIR)/signal-witness

$(MODULE_DIR)/signal-witness: $(call plain_objects,host/helpers/witness/main.c)
	$(call step,LINK)
	$(Q)$(LINK) $^ -o $@
