INSTALLED += $(MODULE_DIR)/libmetrihost-agent.so

# Bound at once: the loader must not run in a signal handler, or after vfork.
# Before glibc 2.34 the next forkpty is in libutil, which the program may load only later.
$(MODULE_DIR)/libmetrihost-agent.so: host/agent/exports.map $(call plain_objects,$(wildcard host/agent/*.c) \
		$(addprefix host/,base/clock.c base/fail.c link/link.c sampler/channel.c sampler/ring.c target/program.c) \
		$(addprefix host/plugin/,activity.c collect.c counters.c driver.c foreign_text.c plugin.c))
	$(call step,LINK)
	$(Q)$(LINK) -shared -Wl,-z,now,-z,defs,--version-script=$< $(filter %.o,$^) -ldl \
		-Wl,--no-as-needed -lutil -o $@
