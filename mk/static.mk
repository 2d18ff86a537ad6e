# `make static`: one file that needs nothing else on the machine. Packages: packages/static.txt.
STATIC := $(BUILD)/static

# Debian has no libZydis.a, so the decoder is compiled from the source of the installed package.
ZYDIS := $(STATIC)/source/zydis
ZYDIS_PARTS := Decoder DecoderData SharedData Mnemonic Register String Utils
STATIC_OBJECTS_x86_64 := $(ZYDIS_PARTS:%=$(STATIC)/zydis/%.o)

$(STATIC)/source.ok: mk/private-apt.sh
	@echo "  FETCH the source package of Zydis"
	@mk/private-apt.sh source $(STATIC)/source \
		"$$(dpkg-query -W -f '$${source:Package}=$${source:Version}' libzydis-dev)"
	@touch $@

$(STATIC)/zydis/%.o: $(STATIC)/source.ok
	@mkdir -p $(@D)
	@echo "  CC Zydis $*.c"
	@$(CC) -O2 $(HARDENING) -DNDEBUG -DZYDIS_STATIC_BUILD -DZYCORE_STATIC_BUILD \
		-I$(ZYDIS)/include -I$(ZYDIS)/src -c $(ZYDIS)/src/$*.c -o $@

# Debug information is stripped, since the file is copied to other hosts. It cannot be position-
# independent, since Debian's libunwind.a is not. libunwind also defines the _Unwind_* functions
# that libc calls, so libc and libgcc_eh precede it.
$(BUILD)/stacktop-static: $(BUILD)/obj/ui/main.o $(BUILD)/obj/mk/static.o $(BUILD)/libstacktop.a \
		$(STATIC_OBJECTS_$(ARCH))
	@echo "  LD $@"
	@$(filter-out -pie,$(LINK)) -static -Wl,--wrap=dlopen,--wrap=dlerror,--strip-debug $^ \
		-Wl,--start-group -lc -lgcc_eh $(filter-out -lZydis,$(LIBRARIES)) -lbz2 -Wl,--end-group -o $@

.PHONY: static
static: $(BUILD)/stacktop-static
