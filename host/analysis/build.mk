$(BUILD)/bench/long_trace: PART_FLAGS += $(HOST_FLAGS)
$(BUILD)/bench/long_trace: PART_LIBS += $(HOST_LIBS)
