# They are also what `metrihost new` starts from.
EXAMPLES := $(wildcard sdk/examples/*.c sdk/examples/*.cpp) sdk/examples/Makefile.in
INSTALLED += $(EXAMPLES:sdk/%=$(DATA_DIR)/%)

$(DATA_DIR)/examples/%: sdk/examples/% $(BUILD)/settings
	$(call step,GEN)
	$(Q)$(FILL_IN) $< >$@
