INSTALLED += $(MODULE_DIR)/metrihost-worker

# Plugins crash here by right, so no sanitizer; and nothing is exported that could clash with them.
$(MODULE_DIR)/metrihost-worker: $(call plain_objects,$(wildcard host/helpers/worker/*.c) \
		host/common/clock.c host/common/fail.c host/base/memory.c host/base/text.c \
		host/common/channel.c host/common/ring.c host/common/schedule.c \
		host/common/activity.c host/common/collect.c host/common/counters.c host/common/driver.c host/common/foreign_text.c host/common/hosted.c host/common/plugin.c)
	$(call step,LINK)
	$(Q)$(LINK) $^ -ldl -o $@
