#include "mk/manual/manual.h"

#include "base/alloc.h"
#include "ui/export/exporters.h"
#include "ui/options/table.h"

// How an option's value is completed: from words, or else by each shell's own means.
struct completer {
    char words[1024];
    bool is_list;
    const char *bash, *zsh; // Arguments of compgen, and an action of _arguments.
};

static void add_word(struct completer *completer, const char *word)
{
    size_t length = strlen(completer->words);
    snprintf(completer->words + length, sizeof completer->words - length, "%s%s", length ? " " : "",
             word);
}

static struct completer complete_keys(bool with_fields)
{
    struct completer completer = {.is_list = true};
    for (enum column_kind kind = 0; with_fields && kind < COLUMN_KEY; kind++)
        add_word(&completer, column_get_info(kind)->name);
    for (enum sort_key key = 0; key < KEY_COUNT; key++)
        add_word(&completer, key_get_info(key)->name);
    return completer;
}

static struct completer complete_formats(void)
{
    struct completer completer = {0};
    for (size_t i = 0; i < exporter_count; i++)
        add_word(&completer, exporter_table[i].name);
    return completer;
}

static struct completer find_completer(const struct argp_option *option)
{
    switch (option->key) {
    case 's':
    case OPT_FIELDS:
        return complete_keys(option->key == OPT_FIELDS);
    case OPT_FORMAT:
        return complete_formats();
    case OPT_CALL_GRAPH:
        return (struct completer){.words = "auto dwarf fp lbr none"};
    case OPT_PERCENTAGE:
        return (struct completer){.words = "relative absolute"};
    case 'M':
        return (struct completer){.words = "att intel"};
    case 'e':
        return (struct completer){
            .words = "cycles instructions cache-misses branch-misses cpu-clock page-faults "
                     "context-switches off-cpu wall",
            .is_list = true};
    case 'p':
    case 't':
        return (struct completer){.bash = "-W \"$(cd /proc && echo [0-9]*)\"", .zsh = "_pids"};
    case 'u':
        return (struct completer){.bash = "-u", .zsh = "_users"};
    case OPT_SYMFS:
        return (struct completer){.bash = "-d", .zsh = "_files -/"};
    default:
        break;
    }
    bool is_file = strstr(option->arg, "FILE");
    return is_file ? (struct completer){.bash = "-f", .zsh = "_files"}
                   : (struct completer){.zsh = " "};
}

static void write_spellings(const struct argp_option *option, const char *separator)
{
    if (option_has_letter(option))
        printf("-%c%s", option->key, option->name ? separator : "");
    if (option->name)
        printf("--%s", option->name);
}

static void write_bash_case(const struct argp_option *option)
{
    struct completer completer = find_completer(option);
    fputs("    ", stdout);
    write_spellings(option, " | ");
    if (completer.bash)
        printf(") _stacktop_offer %s", completer.bash);
    else if (*completer.words)
        printf(") %s_stacktop_offer -W '%s'",
               completer.is_list ? "before=${word%\"${word##*,}\"} " : "", completer.words);
    else
        fputs(")", stdout);
    puts(" ;;");
}

void completion_write_bash(void)
{
    puts(
        "_stacktop_offer() {\n"
        "    [[ $1 != -[fd] ]] || compopt -o filenames 2>/dev/null\n"
        "    mapfile -t COMPREPLY < <(compgen -P \"$before\" \"$@\" -- \"${word#\"$before\"}\")\n"
        "}\n\n"
        "_stacktop() {\n"
        "    local word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]} before='' "
        "i\n"
        "    COMPREPLY=()\n"
        "    for ((i = 1; i < COMP_CWORD; i++)); do\n"
        "        [[ ${COMP_WORDS[i]} == -- ]] || continue\n"
        "        if ((i + 1 == COMP_CWORD)); then _stacktop_offer -c; else _stacktop_offer -f; fi\n"
        "        return\n"
        "    done\n"
        "    [[ $word != = ]] || word=''\n"
        "    [[ $option != = ]] || option=${COMP_WORDS[COMP_CWORD - 2]}\n"
        "    case $option in");
    for (const struct argp_option *option = option_table; option->key || option->doc; option++)
        if (option_is_listed(option) && option->arg)
            write_bash_case(option);
    fputs("    *) _stacktop_offer -W '--", stdout);
    for (const struct argp_option *option = option_table; option->key || option->doc; option++) {
        if (option_is_listed(option)) {
            putchar(' ');
            write_spellings(option, " ");
        }
    }
    puts("' ;;\n    esac\n}\n\ncomplete -F _stacktop stacktop");
}

// Inside single quotes, and inside a specification for _arguments.
static void write_zsh_text(const char *text)
{
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            printf(strchr("[]:", *text) ? "\\%c" : "%c", *text);
    }
}

static void write_zsh_value(const struct argp_option *option)
{
    struct completer completer = find_completer(option);
    fputs(option->flags & OPTION_ARG_OPTIONAL ? "::" : ":", stdout);
    write_zsh_text(option->arg);
    if (completer.zsh)
        printf(":%s", completer.zsh);
    else
        printf(completer.is_list ? ":_values -s , name %s" : ":(%s)", completer.words);
}

static void write_zsh_option(const struct argp_option *option, const char *spelling,
                             const char *joint)
{
    printf("    '*%s%s[", spelling, option->arg ? joint : "");
    write_zsh_text(option->doc);
    putchar(']');
    if (option->arg)
        write_zsh_value(option);
    puts("' \\");
}

void completion_write_zsh(void)
{
    puts("#compdef stacktop\n\n"
         "local dashes=${words[(i)--]}\n"
         "if ((dashes < CURRENT)); then\n"
         "    shift dashes words\n"
         "    ((CURRENT -= dashes))\n"
         "    _normal\n"
         "    return\n"
         "fi\n\n"
         "_arguments -s \\");
    for (const struct argp_option *option = option_table; option->key || option->doc; option++) {
        if (!option_is_listed(option))
            continue;
        if (option_has_letter(option))
            write_zsh_option(option, option_get_name(option->key).text, "+");
        AUTO_FREE char *spelling = option->name ? alloc_printf("--%s", option->name) : nullptr;
        if (spelling)
            write_zsh_option(option, spelling, "=");
    }
    puts("    && return");
}
