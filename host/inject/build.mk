AGENT_CORE := $(MODULE_DIR)/libmetrihost-agent-core.so
AGENT_CORE_PAPI := $(MODULE_DIR)/libmetrihost-agent-core-papi.so
PAPI_SYMBOLS := $(MODULE_DIR)/libmetrihost-papi-symbols.so
INSTALLED += $(MODULE_DIR)/libmetrihost-agent.so $(AGENT_CORE)

AGENT_SHARED := $(call plain_objects,host/inject/agent.c host/inject/loader.c)
# Bound at once: the loader must not run in a signal handler, or after vfork.
LINK_AGENT = $(LINK) -shared -Wl,-z,now,-z,defs,-z,nodelete,--version-script=$< $(filter %.o %.a,$^) \
	-ldl -Wl,--no-as-needed

# Before glibc 2.34 the next forkpty is in libutil, which the program may load only later.
$(MODULE_DIR)/libmetrihost-agent.so: host/inject/exports.map \
		$(call plain_objects,$(wildcard host/inject/*.c)) $(COMMON_ARCHIVE)
	$(call step,LINK)
	$(Q)$(LINK_AGENT) -lutil -o $@

$(AGENT_CORE) $(AGENT_CORE_PAPI): host/inject/core/exports.map \
		$(call plain_objects,$(wildcard host/inject/core/*.c)) $(AGENT_SHARED) $(COMMON_ARCHIVE)
	$(call step,LINK)
	$(Q)$(LINK_AGENT) $(if $(filter $(AGENT_CORE_PAPI),$@),-lpapi -lpfm) -o $@

# Its dlopen and dlsym must end in tail calls, whatever CFLAGS says.
$(BUILD)/plain/host/inject/core/lookup.o: COMPILE += -O2 -foptimize-sibling-calls

# For plugins that count on their host to link PAPI, as Score-P does. This one has no code.
ifeq ($(call have_header,papi.h)$(call have_header,perfmon/pfmlib.h),yesyes)
INSTALLED += $(AGENT_CORE_PAPI) $(PAPI_SYMBOLS)
$(PAPI_SYMBOLS): $(BUILD)/settings
	$(call step,LINK)
	$(Q)$(LINK) -shared -Wl,--no-as-needed -lpapi -lpfm -o $@
endif

$(BUILD)/fixtures/targets/antics $(BUILD)/fixtures/plugins/libinsider.so: private PART_LIBS += -ldl
