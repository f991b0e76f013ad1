REGION_SONAME := libmetrihost.so.1
REGION_LIBRARY := $(LIB_DIR)/libmetrihost.so
REGION_FLAGS := -Isdk/region/include
REGION_OBJECTS := $(call plain_objects,$(wildcard sdk/region/*.c) sdk/helpers/files.c \
	sdk/helpers/properties.c) $(COMMON_ARCHIVE)

LINT_FLAGS += $(REGION_FLAGS)
INSTALLED += $(REGION_LIBRARY) $(LIB_DIR)/$(REGION_SONAME) $(LIB_DIR)/libmetrihost.a \
	$(LIB_DIR)/pkgconfig/metrihost.pc $(TREE)/include/metrihost/region.h \
	$(TREE)/include/metrihost/region.f90

$(BUILD)/plain/sdk/region/%.o: PART_FLAGS += -Ihost $(REGION_FLAGS) -fno-plt

$(TREE)/include/metrihost/region.%: sdk/region/include/metrihost/region.%
	@install -D -m 644 $< $@

# It stays loaded, since threads end with a call into it.
$(LIB_DIR)/$(REGION_SONAME): $(REGION_OBJECTS) sdk/region/exports.map
	$(call step,LINK)
	$(Q)$(LINK) -shared $(REGION_OBJECTS) -Wl,-soname,$(REGION_SONAME),-z,nodelete,-z,defs \
		-Wl,--version-script,sdk/region/exports.map,-Bsymbolic-functions -o $@

$(REGION_LIBRARY): $(LIB_DIR)/$(REGION_SONAME)
	@ln -sf $(REGION_SONAME) $@

# One object, whose inner names cannot clash with the program's.
$(LIB_DIR)/libmetrihost.a: $(REGION_OBJECTS)
	$(call step,AR)
	$(Q)$(LD) -r $^ -o $(BUILD)/plain/metrihost.o
	$(Q)$(OBJCOPY) --localize-hidden $(BUILD)/plain/metrihost.o
	$(Q)rm -f $@ && $(AR) rcs $@ $(BUILD)/plain/metrihost.o

# Make's own default for FC is f77.
FORTRAN := $(if $(filter default,$(origin FC)),gfortran,$(FC))
ifeq ($(shell command -v $(FORTRAN)),)
LEFT_OUT += metrihost.mod(gfortran)
else
INSTALLED += $(TREE)/include/metrihost.mod
endif

$(TREE)/include/metrihost.mod: sdk/region/include/metrihost/region.f90
	$(call step,FC)
	$(Q)cd $(@D) && $(FORTRAN) -c $(abspath $<) -o /dev/null && touch $(@F)

