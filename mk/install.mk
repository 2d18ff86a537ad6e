# `make install [PREFIX=/usr/local] [DESTDIR=]`, `make uninstall`, `make deb` and `make docs`.
PREFIX ?= /usr/local
DESTDIR ?=
MANUAL := $(BUILD)/manual

# Each is SOURCE:DESTINATION, with the destination relative to PREFIX.
INSTALLED := $(BUILD)/stacktop:bin/stacktop \
	$(MANUAL)/stacktop.1:share/man/man1/stacktop.1 \
	$(MANUAL)/completion.bash:share/bash-completion/completions/stacktop \
	$(MANUAL)/completion.zsh:share/zsh/site-functions/_stacktop \
	$(foreach page,$(wildcard README.md CHANGELOG.md docs/*.md docs/*/*.md),$(page):share/doc/stacktop/$(page))
INSTALLED_SOURCES := $(foreach pair,$(INSTALLED),$(firstword $(subst :, ,$(pair))))

$(MANUAL)/generate: $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard mk/manual/*.c)) $(BUILD)/libstacktop.a
	@mkdir -p $(@D)
	@$(LINK) $^ $(LIBRARIES) -o $@

$(MANUAL)/completion.%: $(MANUAL)/generate
	@$< $* >$@

$(MANUAL)/reference.md: docs/reference.md $(MANUAL)/generate
	@$(MANUAL)/generate tables <$< >$@

$(MANUAL)/stacktop.1: $(MANUAL)/reference.md mk/manual/roff.awk
	@awk -v version=$(VERSION) -f mk/manual/roff.awk $< >$@

.PHONY: install uninstall deb docs
install: $(INSTALLED_SOURCES)
	@set -e; for pair in $(INSTALLED); do \
		case $$pair in *:bin/*) mode=755 ;; *) mode=644 ;; esac; \
		install -D -m $$mode "$${pair%:*}" "$(DESTDIR)$(PREFIX)/$${pair#*:}"; \
	done
	@echo "  installed $(DESTDIR)$(PREFIX)/bin/stacktop"

uninstall:
	@set -e; for pair in $(INSTALLED); do rm -f "$(DESTDIR)$(PREFIX)/$${pair#*:}"; done
	@rm -rf "$(DESTDIR)$(PREFIX)/share/doc/stacktop"

deb: $(INSTALLED_SOURCES)
	@rm -rf $(BUILD)/deb
	@$(MAKE) install PREFIX=/usr DESTDIR=$(BUILD)/deb/debian/stacktop >/dev/null
	@mk/deb.sh $(BUILD)/deb $(VERSION)

# Brings the tables in the reference up to date with those in the code.
docs: $(MANUAL)/reference.md
	@cmp -s $< docs/reference.md || cp $< docs/reference.md
