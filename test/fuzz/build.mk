# `make fuzz` gives each test/fuzz/NAME.c some seconds under libFuzzer, with the words of NAME.dict,
# beginning with the input NAME.seed if there is one.
# Corpora and findings stay in $(BUILD)-fuzz/fuzz: make fuzz FUZZERS=plan FUZZ_SECONDS=600
FUZZERS ?= $(basename $(notdir $(wildcard test/fuzz/*.c)))
FUZZ_SECONDS ?= 20

.PHONY: fuzz

fuzz:
	@$(MAKE) --no-print-directory -j$$(nproc) -O BUILD=$(BUILD)-fuzz CC=clang CFLAGS='-O1 -g' \
		SANITIZE=fuzzer-no-link,address,undefined $(FUZZERS:%=run-fuzzer-%)

.PRECIOUS: $(BUILD)/fuzz/%
$(BUILD)/fuzz/%: test/fuzz/%.c $(HOST_ARCHIVE)
	$(call step,CC)
	$(Q)$(COMPILE) $(SANITIZER) -fsanitize=fuzzer $(HOST_FLAGS) $< $(filter %.o,$^) \
		$(HOST_ARCHIVE) $(SDK_LIBRARY) $(HOST_LIBS) -o $@

$(FUZZERS:%=$(BUILD)/fuzz/%): $(SDK_LIBRARY)
$(BUILD)/fuzz/event_names: $(call objects,$(wildcard plugins/perf/*.c plugins/counting/*.c plugins/support/*.c))
$(BUILD)/fuzz/visible_devices: $(call objects,$(wildcard plugins/sensors/*.c plugins/support/*.c))
$(BUILD)/fuzz/proc_plugin: $(call objects,$(wildcard plugins/proc/*.c plugins/counting/*.c plugins/support/*.c))
$(BUILD)/fuzz/kernel_files $(BUILD)/fuzz/proc_plugin: private HOST_LIBS += -Wl,--wrap=open,--wrap=fopen

# Where `include` in a set looks.
$(BUILD)/fuzz/set_file: | $(BUILD)/share/metrihost/sets
$(BUILD)/share/metrihost/sets:
	$(Q)mkdir -p $(@D) && ln -sfn $(CURDIR)/sets $@

run-fuzzer-%: $(BUILD)/fuzz/%
	@mkdir -p $<-corpus
	$(Q)$< -max_total_time=$(FUZZ_SECONDS) -timeout=10 $(FUZZ_OPTIONS) -artifact_prefix=$<- \
		$(addprefix -dict=,$(wildcard test/fuzz/$*.dict)) \
		$(addprefix -seed_inputs=,$(wildcard test/fuzz/$*.seed)) $<-corpus 2>$<.log || \
		{ tail -n 60 $<.log; exit 1; }
	@echo "$*: $$(tail -n 1 $<.log)"
