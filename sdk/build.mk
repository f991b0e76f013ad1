# Score-P's header names go below include/metrihost/sdk, where they shadow no real Score-P.
SDK_HEADERS := $(wildcard sdk/include/*/*.h)
SDK_LIBRARY := $(LIB_DIR)/libmetrihost-sdk.a

# For templates. @UP@ leads from LIBDIR to PREFIX.
FILL_IN = sed -e 's|@VERSION@|$(VERSION)|; s|@LIBDIR@|$(LIB_PATH)|' \
	-e "s|@UP@|$$(echo $(LIB_PATH) | sed 's|[^/][^/]*|..|g')|"

INSTALLED += $(SDK_HEADERS:sdk/include/%=$(TREE)/include/metrihost/sdk/%) $(SDK_LIBRARY) \
	$(LIB_DIR)/pkgconfig/metrihost-sdk.pc

$(TREE)/include/metrihost/sdk/%.h: sdk/include/%.h
	@install -D -m 644 $< $@

$(SDK_LIBRARY): $(call plain_objects,$(wildcard sdk/helpers/*.c))
	$(call step,AR)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

$(LIB_DIR)/pkgconfig/%.pc: sdk/%.pc.in $(BUILD)/settings
	$(call step,GEN)
	$(Q)$(FILL_IN) $< >$@
