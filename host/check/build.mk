$(HOST_ARCHIVE): $(call objects,$(wildcard host/check/*.c))
