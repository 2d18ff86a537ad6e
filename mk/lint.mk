# `make lint ONLY=regex` selects the files to format and tidy by path. Packages: packages/lint.txt.
ONLY ?= .
C_FILES = $(shell find $(LAYERS) tests mk -name '*.[ch]' | grep -E -e '$(ONLY)' | sort)
SCRIPTS = $(shell find .ci mk tests -name '*.sh' -o -name run | sort)
LINT_CHECKS := $(addprefix lint-,format scripts layers cycles tags headers tidy)

# The stamp depends on the object file, whose dependency file lists the headers.
$(BUILD)/tidy/%.ok: %.c $(wildcard .clang-tidy tests/*/.clang-tidy) $(BUILD)/obj/%.o
	@mkdir -p $(@D)
	@echo "  TIDY $<"
	@clang-tidy-22 --quiet $< -- $(PREPROCESS) $(WARNINGS) >$@.log 2>&1 || { cat $@.log; exit 1; }
	@mv $@.log $@

PYTHON_INCLUDE = $(shell python3 -c 'import sysconfig; print(sysconfig.get_config_var("INCLUDEPY"))')
$(BUILD)/obj/tests/workloads/python/%.o $(BUILD)/tidy/tests/workloads/python/%.ok: \
	private CPPFLAGS += -isystem $(PYTHON_INCLUDE) -isystem $(PYTHON_INCLUDE)/internal

JNI_INCLUDE = $(dir $(realpath $(shell command -v javac)))../include
$(BUILD)/obj/tests/workloads/java/%.o $(BUILD)/tidy/tests/workloads/java/%.ok: \
	private CPPFLAGS += -isystem $(JNI_INCLUDE) -isystem $(JNI_INCLUDE)/linux

.PHONY: lint $(LINT_CHECKS) format
lint:
	@$(MAKE) --keep-going $(LINT_CHECKS)

lint-format:
	@clang-format-22 --dry-run --Werror $(C_FILES)

lint-scripts:
	@shellcheck --external-sources --source-path=SCRIPTDIR $(SCRIPTS)

lint-layers:
	@mk/layers.sh

lint-cycles:
	@mk/include-cycles.sh

lint-tags:
	@mk/type-tags.sh

lint-headers: generated
	@mk/headers.sh . $(CC) $(PREPROCESS) $(WARNINGS) $(WARNINGS_$(COMPILER_FAMILY)) -Werror

lint-tidy: $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_FILES)))

format:
	@clang-format-22 -i $(C_FILES)
