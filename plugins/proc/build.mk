$(eval $(call plugin,proc,))
$(MODULE_DIR)/libmetrihost_proc.so: $(call objects,plugins/counting/tasks.c plugins/support/support.c \
	plugins/support/cpus.c)
