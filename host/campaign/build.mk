# The machine's state is read with the SDK's helpers for small files.
$(HOST_ARCHIVE): $(call plain_objects,sdk/helpers/files.c)
