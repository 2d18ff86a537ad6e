# make [VARIANT=asan|tsan] [all|run|test|lint|format|fuzz|bench|static|cross|vm-test|install|deb|deps|clean]
VERSION := 0.1.0

VARIANT ?=
BUILD := build$(if $(VARIANT),/$(VARIANT))
MAKEFLAGS += --no-builtin-rules --no-print-directory $(if $(filter 0,$(MAKELEVEL)),-j$(shell nproc))

# The package sets, in mk/packages/, that each goal needs besides `build`. `make deps GOAL...`
# installs those of its goals, and `make deps` alone those of all goals.
DEPS_GOALS := test:test runtime-test:test bench:test static:static deb:static cross:cross cross-test:cross \
	cross-test:test vm-test:vm vm-test:cross lint:lint lint:test format:lint fuzz:lint fuzz:test
DEPS_PATTERNS := $(addsuffix :%,$(filter-out deps,$(MAKECMDGOALS)))
DEPS ?= build $(sort $(foreach pair,$(filter $(or $(DEPS_PATTERNS),%),$(DEPS_GOALS)),\
	$(lastword $(subst :, ,$(pair)))))

# `make deps run` must install before it builds, so each goal gets a make of its own, in turn.
ifneq ($(and $(filter deps clean,$(MAKECMDGOALS)),$(word 2,$(MAKECMDGOALS))),)

.PHONY: $(MAKECMDGOALS) in-turn
$(MAKECMDGOALS): in-turn ; @:
in-turn:
	@set -e; for goal in $(MAKECMDGOALS); do $(MAKE) $$goal DEPS='$(DEPS)'; done

else

LAYERS := base symbols agg sampler ui
SOURCES := $(sort $(shell find $(LAYERS) -name '*.c'))
LIBRARY_SOURCES := $(filter-out ui/main.c,$(SOURCES))

ifeq ($(origin CC),default)
CC := $(shell mk/compiler.sh find)
endif
COMPILER_FAMILY := $(shell mk/compiler.sh identify $(CC))
# The last three run a make of their own with clang.
GOALS_WITHOUT_CC := deps clean uninstall format fuzz cross cross-test
ifneq ($(filter-out $(GOALS_WITHOUT_CC),$(or $(MAKECMDGOALS),all)),)
ifeq ($(COMPILER_FAMILY),)
$(error stacktop requires GCC 16 or clang 22, but CC=$(CC) is \
	$(or $(shell $(CC) -dumpversion 2>/dev/null | sed 's/^/version /'),not installed). \
	Run 'make deps' to install one, or set CC)
endif
endif

CFLAGS_ := -O2 -g
CFLAGS_asan := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
CFLAGS_tsan := -O1 -g -fsanitize=thread
CFLAGS ?= $(CFLAGS_$(VARIANT))
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral -Wstrict-prototypes \
	-Wmissing-prototypes -Wvla $(if $(WERROR),-Werror)
# clang would report the casts inside stb_ds's macros, which GCC treats as system code.
WARNINGS_gcc := -Wcast-qual
# -Whardened would report each option that CFLAGS overrides, such as _FORTIFY_SOURCE at -O0.
HARDENING_gcc := -fhardened -Wno-hardened
HARDENING_clang := -fPIE -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3 -ftrivial-auto-var-init=zero \
	-fstack-protector-strong -fstack-clash-protection
# Fortified functions bypass the sanitizers' interceptors.
HARDENING = $(if $(findstring -fsanitize,$(CFLAGS)),-fPIE -U_FORTIFY_SOURCE,$(HARDENING_$(COMPILER_FAMILY)))
PREPROCESS = -std=gnu23 -D_GNU_SOURCE -DNCURSES_WIDECHAR=1 -DSTACKTOP_VERSION='"$(VERSION)"' \
	-I. -I$(BUILD)/generated -isystem /usr/include/traceevent $(CPPFLAGS)
COMPILE = $(CC) $(PREPROCESS) $(WARNINGS) $(WARNINGS_$(COMPILER_FAMILY)) $(HARDENING) -pthread $(CFLAGS)
LINK = $(CC) $(CFLAGS) -pthread -pie -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed,--build-id \
	$(LDFLAGS)

ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null)))
DISASSEMBLER_x86_64 := -lZydis
DISASSEMBLER_aarch64 := -lcapstone
LIBRARIES = -lbpf -lpfm -lunwind-generic -lunwind -ldw -lelf -lncursesw -ltinfo -ltraceevent -ljansson \
	-lprotobuf-c $(DISASSEMBLER_$(ARCH)) -lzstd -llzma -lz -lm

.PHONY: all generated run deps clean
.DELETE_ON_ERROR:
.SECONDARY:
all: $(BUILD)/stacktop

# A fragment may add to GENERATED (made before anything compiles) and LIBRARY_OBJECTS.
GENERATED :=
LIBRARY_OBJECTS := $(LIBRARY_SOURCES:%.c=$(BUILD)/obj/%.o)
include $(sort $(wildcard mk/*.mk))
generated: $(GENERATED)

$(BUILD)/obj/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	@echo "  CC $<"
	@$(COMPILE) -MMD -MP -c $< -o $@

$(BUILD)/libstacktop.a: $(LIBRARY_OBJECTS)
	@rm -f $@
	@$(AR) rcsT $@ $^

$(BUILD)/stacktop: $(BUILD)/obj/ui/main.o $(BUILD)/libstacktop.a
	@echo "  LD $@"
	@$(LINK) $^ $(LIBRARIES) -o $@

# Debian and Ubuntu let only root sample, so an ordinary user goes through sudo.
run: $(BUILD)/stacktop
	$(if $(filter 0,$(shell id -u)),,sudo) $< $(ARGS)

deps:
	@mk/deps.sh $(DEPS)
	@$(if $(COMPILER_FAMILY),,mk/compiler.sh install)

clean:
	rm -rf build

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

endif
