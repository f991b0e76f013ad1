# Not in bin, where it would shadow a real Score-P.
INSTALLED += $(MODULE_DIR)/scorep/bin/scorep-config

$(MODULE_DIR)/scorep/bin/scorep-config: sdk/scorep/scorep-config
	@install -D -m 755 $< $@
