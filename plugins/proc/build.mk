$(eval $(call plugin,proc,))
$(MODULE_DIR)/libmetrihost_proc.so: $(call objects,$(addprefix plugins/counting/,exec_clock.c support.c tasks.c))
