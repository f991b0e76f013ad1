# Score-P's header names go below include/metrihost/sdk, where they shadow no real Score-P.
SDK_HEADERS := $(wildcard sdk/include/*/*.h)
SDK_LIBRARY := $(TREE)/lib/libmetrihost-sdk.a

INSTALLED += $(SDK_HEADERS:sdk/include/%=$(TREE)/include/metrihost/sdk/%) $(SDK_LIBRARY) \
	$(TREE)/lib/pkgconfig/metrihost-sdk.pc

$(TREE)/include/metrihost/sdk/%.h: sdk/include/%.h
	@install -D -m 644 $< $@

$(SDK_LIBRARY): $(call plain_objects,$(wildcard sdk/helpers/*.c))
	$(call step,AR)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

$(TREE)/lib/pkgconfig/%.pc: sdk/%.pc.in
	$(call step,GEN)
	$(Q)sed 's/@VERSION@/$(VERSION)/' $< >$@
