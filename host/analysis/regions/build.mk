$(HOST_ARCHIVE): $(call objects,$(wildcard host/analysis/regions/*.c))
