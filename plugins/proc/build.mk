$(eval $(call plugin,proc,))
