$(eval $(call plugin,proc,))
$(MODULE_DIR)/libmetrihost_proc.so: $(call objects,plugins/counting/exec_clock.c)
