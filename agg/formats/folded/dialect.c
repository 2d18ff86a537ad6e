#include "agg/formats/folded/dialect.h"

#include "agg/formats/folded/syntax.h"

#include <fnmatch.h>

// In nanoseconds. A lower weight must be a count.
static constexpr uint64_t CLOCK_PERIOD_MIN = 10000;

// These bound the cost of matching patterns.
static constexpr size_t NAME_LENGTH_MAX = 64;
static constexpr size_t MATCHED_NAMES_MAX = 4096;

// What a name says about the one before it, and about itself if it comes first.
enum name_role : uint8_t {
    ROLE_UNKNOWN,
    ROLE_COMMAND,
    ROLE_FUNCTION,    // It is not a command.
    ROLE_ENTRY_POINT, // A function that only start-up code calls, so a name before it is either
                      // such code or a command.
    ROLE_OUTERMOST,   // A function without callers, so a name before it is a command.
};

// Patterns for fnmatch, of which the first match decides.
static const struct {
    const char *pattern;
    enum name_role role;
} NAME_PATTERNS[] = {
    {"_start", ROLE_OUTERMOST},
    {"?(__)clone?(3)", ROLE_OUTERMOST},
    {"thread_start", ROLE_OUTERMOST},
    {"runtime.goexit", ROLE_OUTERMOST},
    {"\\[truncated]", ROLE_OUTERMOST},
    {"ret_from_fork_asm*", ROLE_OUTERMOST},
    {"@(secondary|common)_startup_64*", ROLE_OUTERMOST},
    {"main", ROLE_ENTRY_POINT},
    {"__libc_start_*", ROLE_ENTRY_POINT},
    {"start_thread", ROLE_ENTRY_POINT},
    {"runtime.main", ROLE_ENTRY_POINT},
    {"ret_from_fork*", ROLE_ENTRY_POINT},
    // The threads of async-profiler and the processes of py-spy.
    {"\\[*tid=*]", ROLE_COMMAND},
    {"process +([0-9]):*", ROLE_COMMAND},
    // Where the kernel is entered, on x86-64 and aarch64.
    {"@(entry_SYS|entry_INT80|asm_|do_syscall_|system_call|x86_64_start_)*", ROLE_FUNCTION},
    {"@(el[01]_|el[01][th]_|__primary_switch|__secondary_switch|secondary_start_kernel)*",
     ROLE_FUNCTION},
    {"@(start_kernel|start_secondary|cpu_startup_entry|kthread|page_fault)", ROLE_FUNCTION},
    // C++ and Rust; py-spy; rbspy; suffixes; DTrace; addresses and offsets; top-level code; Go and
    // Java.
    {"*::*", ROLE_FUNCTION},
    {"* (*", ROLE_FUNCTION},
    {"* - *:+([0-9])", ROLE_FUNCTION},
    {"*_\\[*", ROLE_FUNCTION},
    {"*`*", ROLE_FUNCTION},
    {"?(*[!+]+)0x[0-9a-f]*", ROLE_FUNCTION},
    {"*[!+]+[0-9]*", ROLE_FUNCTION},
    {"@(<main>|<module>|{main})*", ROLE_FUNCTION},
    {"runtime.*", ROLE_FUNCTION},
    {"*.main", ROLE_FUNCTION},
    {"*Thread.run*", ROLE_FUNCTION},
    {"*/[A-Z]*.[a-z<]*", ROLE_FUNCTION},
};

struct line_statistics {
    bool has_command;  // Some line has a command before a program's entry point.
    bool has_function; // Some line starts with a name that can only be a function.
    enum language language;
    size_t line_count, two_weight_count;
    uint64_t minimum_weight, total_weight;
    struct identity_table name_ids;
    enum name_role *roles; // By id in name_ids.
};

static enum name_role match_role(struct text_span name)
{
    // The middle of a long name is left out.
    int half = (int)MIN(name.length, NAME_LENGTH_MAX) / 2,
        rest = (int)MIN(name.length, NAME_LENGTH_MAX) - half;
    AUTO_FREE char *text =
        alloc_printf("%.*s%.*s", half, name.text, rest, name.text + name.length - rest);
    for (size_t i = 0; i < countof(NAME_PATTERNS); i++)
        if (fnmatch(NAME_PATTERNS[i].pattern, text, FNM_EXTMATCH) == 0)
            return NAME_PATTERNS[i].role;
    return ROLE_UNKNOWN;
}

static enum name_role get_role(struct line_statistics *statistics, struct text_span name)
{
    uint32_t id = identity_table_intern(&statistics->name_ids, XXH3_64bits(name.text, name.length));
    if (id == arrlenu(statistics->roles))
        arrput(statistics->roles, id < MATCHED_NAMES_MAX ? match_role(name) : ROLE_UNKNOWN);
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every id has a role.
    return statistics->roles[id];
}

// A title may end in a number, as in "Profile of May 2024", but then no stack contains its text.
static bool is_title(const struct import_line *line, struct bytes rest)
{
    struct folded_stack stack;
    if (!folded_parse_line(line, &stack))
        return !text_span_contains(stack.names, ";") ||
               !isdigit((uint8_t)line->text.text[line->text.length - 1]);
    return !text_span_contains(stack.names, ";") && text_span_contains(stack.names, " ") &&
           !text_span_contains(stack.names, "(") && match_role(stack.names) == ROLE_UNKNOWN &&
           memchr(rest.data, ';', rest.size) &&
           !memmem(rest.data, rest.size, stack.names.text, stack.names.length);
}

static bool skip_title(struct import_lines *lines)
{
    struct line_reader lookahead = lines->block, after_title = lookahead;
    struct import_line line;
    for (size_t count = 0;
         count <= IMPORT_TITLE_LINES_MAX && folded_get_next_line(&lookahead, &line); count++) {
        if (is_title(&line, lookahead.rest)) {
            after_title = lookahead;
            continue;
        }
        if (count)
            import_lines_skip_title(lines, after_title);
        return true;
    }
    return error_fail(lines->import->error,
                      "%s is not a profile: expected pprof, perf.data, 'perf script' text, a "
                      ".cpuprofile, or folded stacks such as \"command;caller;leaf 12\"",
                      lines->import->input->name);
}

static void examine_first_names(struct line_statistics *statistics, struct text_span names)
{
    struct text_span first = folded_pop_first_name(&names);
    enum name_role first_role = get_role(statistics, first);
    statistics->has_function |= first_role != ROLE_UNKNOWN || !names.length;
    enum name_role second_role = get_role(statistics, folded_pop_first_name(&names));
    // Many programs are named "main", and a thread may be named like a function.
    bool may_be_command = first_role == ROLE_UNKNOWN || text_span_equals(first, "main") ||
                          (first_role == ROLE_FUNCTION && second_role == ROLE_OUTERMOST);
    statistics->has_command =
        first_role == ROLE_COMMAND || (may_be_command && second_role >= ROLE_ENTRY_POINT);
}

static void update_statistics(struct line_statistics *statistics, struct folded_stack stack)
{
    uint64_t weight = decimal_to_integer(stack.weight, 0);
    if (stack.weight.significand)
        statistics->minimum_weight = MIN(statistics->minimum_weight, weight);
    statistics->total_weight += MIN(weight, (uint64_t)UINT32_MAX + 1);
    if (!stack.names.length)
        return;
    struct folded_stack rest;
    statistics->line_count++;
    statistics->two_weight_count +=
        folded_parse_line(&(struct import_line){.text = stack.names}, &rest) &&
        text_span_contains(rest.names, ";");
    if (!statistics->language)
        statistics->language = folded_find_language(stack.names);
    if (!statistics->has_command)
        examine_first_names(statistics, stack.names);
}

bool folded_detect_dialect(struct import_lines *lines, struct folded_dialect *dialect)
{
    if (!skip_title(lines))
        return false;
    struct line_statistics statistics = {.minimum_weight = UINT64_MAX};
    struct line_reader rest = lines->block;
    struct folded_stack stack;
    for (struct import_line line;
         folded_get_next_line(&rest, &line) && folded_parse_line(&line, &stack);)
        update_statistics(&statistics, stack);
    identity_table_deinit(&statistics.name_ids);
    arrfree(statistics.roles);
    *dialect = (struct folded_dialect){
        .has_commands = statistics.has_command || !statistics.has_function,
        .has_counts =
            statistics.minimum_weight < CLOCK_PERIOD_MIN && statistics.total_weight <= UINT32_MAX,
        .language = statistics.language,
    };
    return statistics.line_count < 2 || statistics.two_weight_count < statistics.line_count ||
           error_fail(lines->import->error,
                      "%s has two weights per line, like the input of a differential flame graph; "
                      "pass the two profiles separately, with --input and --baseline",
                      lines->import->input->name);
}
