# Not in bin, where it would shadow a real Score-P.
INSTALLED += $(MODULE_DIR)/scorep/bin/scorep-config

$(MODULE_DIR)/scorep/bin/scorep-config: sdk/scorep/scorep-config
	$(call step,GEN)
	$(Q)$(FILL_IN) $< >$@ && chmod 755 $@
