// These replace argp's own error messages, which take two lines and name no remedy.
#include "ui/options/table.h"

struct perf_option {
    const char *name;
    char letter;
    const char *remedy;
};

static const struct perf_option perf_options[] = {
    {"all-cgroups", 0, "cgroups are always followed; use -s cgroup"},
    {"namespaces", 0, "namespaces are always followed; use -s container"},
    {"asm-raw", 0, "use --annotate SYMBOL for the instructions, or objdump -d for their bytes"},
    {"source", 0, "annotation shows the source where it is found, and the s key hides it"},
    {"no-source", 0, "the s key hides the source in an annotation"},
    {"objdump", 0, "disassembly is built in; use --annotate SYMBOL and -M intel or att"},
    {"addr2line", 0, "source lines are built in; use -s srcline or --inline"},
    {"prefix", 0, "use --symfs DIR for files that have moved"},
    {"prefix-strip", 0, "use --symfs DIR for files that have moved"},
    {"count-filter", 'f', "use --percent-limit PERCENT or -E ROWS"},
    {"dump-symtab", 'D', "use nm for an object's symbols; the i key lists objects that have none"},
    {"demangle-kernel", 0, "all names are demangled unless you use --no-demangle"},
    {"ignore-vmlinux", 0, "use --kallsyms FILE or -k FILE to choose the kernel's names"},
    {"force", 0, "leave it out; a file is read whoever owns it"},
    {"group", 0, "use braces, as in -e '{cycles,instructions}'"},
    {"no-bpf-event", 0, "BPF programs are always named; use -K to hide the kernel"},
    {"num-thread-synthesize", 0, "leave it out; a process is read when it is first sampled"},
    {"proc-map-timeout", 0, "leave it out; a process's mappings are always read whole"},
    {"overwrite", 0, "use -m PAGES for larger ring buffers, or -F HZ for fewer samples"},
    {"realtime", 'r', "use chrt -f PRIORITY stacktop, or -m PAGES for larger ring buffers"},
    {"raw-trace", 0, "use -s trace for a tracepoint's fields"},
    {"stitch-lbr", 0, "use --call-graph dwarf for deep stacks"},
    {"branch-history", 0, "use -b with -s symbol_from,symbol_to"},
    {"switch-on", 0, "use the [ and ] keys to select a range of time"},
    {"switch-off", 0, "use the [ and ] keys to select a range of time"},
    {"show-on-off-events", 0, "use -e EVENTS, and the Tab key to switch between them"},
    {"mem-mode", 0, "use --mem"},
    {"off-cpu", 0, "use -e off-cpu"},
    {"stdio2", 0, "use --stdio with --annotate SYMBOL"},
    {"gtk", 0, "use -o FILE.html"},
};

// `text` is "-x" or "--name". Returns nullptr unless only perf has that option.
static const char *find_remedy(const char *text)
{
    for (const struct perf_option *option = perf_options;
         option < perf_options + countof(perf_options); option++)
        if (text[1] == '-' && text[2] ? strcmp(text + 2, option->name) == 0
                                      : text[1] && text[1] == option->letter)
            return option->remedy;
    return nullptr;
}

// `option` is the one that `text` names, or nullptr.
static bool reject_option(const char *text, const struct argp_option *option, struct error *error)
{
    if (find_remedy(text))
        return error_usage(error, "perf's %s is not an option here: %s", text, find_remedy(text));
    if (!option)
        return error_usage(error, "unknown option %s; stacktop --help lists the options", text);
    if (option->arg)
        return error_usage(error, "%s needs a value, as in %s %s", text, text, option->arg);
    return error_usage(error, "%s takes no value; leave out the = and what follows it", text);
}

static bool reject_long_option(const char *argument, struct error *error)
{
    AUTO_FREE char *text = alloc_substring(argument, strcspn(argument, "="));
    const char *name = text + strlen("--");
    AUTO_ARRAY const struct argp_option **candidates = nullptr;
    for (const struct argp_option *option = option_table; option->key || option->doc; option++) {
        if (option->name && strcmp(option->name, name) == 0)
            return reject_option(text, option, error);
        if (option->name && strncmp(option->name, name, strlen(name)) == 0)
            arrput(candidates, option);
    }
    if (arrlenu(candidates) > 1 && !find_remedy(text))
        return error_usage(error, "%s is ambiguous: it could be --%s or --%s", text,
                           candidates[0]->name, candidates[1]->name);
    return reject_option(text, candidates ? candidates[0] : nullptr, error);
}

bool option_reject(const char *argument, struct error *error)
{
    if (strncmp(argument, "--", 2) == 0)
        return reject_long_option(argument, error);
    const char *letter = argument + 1;
    const struct argp_option *option;
    while ((option = option_find((uint8_t)*letter)) && !option->arg)
        letter++;
    return reject_option((char[]){'-', *letter, 0}, option, error);
}
