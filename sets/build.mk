INSTALLED += $(patsubst %,$(DATA_DIR)/%,$(wildcard sets/*.set))

$(DATA_DIR)/sets/%.set: sets/%.set
	@install -D -m 644 $< $@
