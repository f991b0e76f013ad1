INSTALLED += $(MODULE_DIR)/metrihost-worker

# Plugins crash here by right, so no sanitizer; and nothing is exported that could clash with them.
$(MODULE_DIR)/metrihost-worker: $(call plain_objects,$(wildcard host/plugin/worker/*.c) \
		$(addprefix host/base/,clock.c fail.c memory.c text.c) \
		$(addprefix host/sampler/,channel.c ring.c schedule.c) \
		$(addprefix host/plugin/,activity.c collect.c counters.c driver.c foreign_text.c hosted.c plugin.c))
	$(call step,LINK)
	$(Q)$(LINK) $^ -ldl -o $@
