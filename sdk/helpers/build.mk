# Built anew for the test, so that a sanitizer sees them.
$(BUILD)/unit/test_helpers: $(call objects,$(wildcard sdk/helpers/*.c))
