# The annotate view's tests look at assembled code, so that no compiler can change their screens.
# Section addresses are fixed, because instructions show them and linkers differ in their defaults.
# clang's own assembler would emit no compilation unit for the line table.
$(BUILD)/tests/screens/annotate_test: | $(BUILD)/tests/screens/find.so

$(BUILD)/tests/screens/find.so: tests/screens/fixtures/find_$(ARCH).s mk/annotate.mk
	@mkdir -p $(@D)
	@$(CC) $(LDFLAGS) $(if $(filter clang,$(COMPILER_FAMILY)),-fno-integrated-as) \
		-shared -nostdlib -Wl,--build-id,--entry=find \
		-Wl,--section-start=.text=0x1000,--section-start=.bss=0x3000 $< -o $@
