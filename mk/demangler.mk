# Only the demanglers are taken from libiberty. It also defines glibc's obstack functions, with
# another ABI, and would override them if the whole archive were linked.
DEMANGLER_OBJECTS := $(addprefix $(BUILD)/libiberty/,cp-demangle.o rust-demangle.o safe-ctype.o)
LIBRARY_OBJECTS += $(DEMANGLER_OBJECTS)

$(DEMANGLER_OBJECTS) &:
	@mkdir -p $(@D)
	@$(AR) x --output=$(@D) "$$($(LINK) -print-file-name=libiberty.a)" $(notdir $(DEMANGLER_OBJECTS))
