#include "mk/manual/manual.h"

#include "agg/query/table/columns.h"
#include "base/alloc.h"
#include "ui/export/exporters.h"
#include "ui/options/table.h"
#include "ui/tui/actions.h"

static void begin_table(const char *title, const char *headings)
{
    if (title)
        printf("\n### %.*s\n", (int)strcspn(title, ":"), title);
    printf("\n| %s |\n|---|---|\n", headings);
}

static void write_options(void)
{
    for (const struct argp_option *option = option_table; option->key || option->doc; option++) {
        if (!option->key)
            begin_table(option->doc, "Option | Meaning");
        if (!option_is_listed(option))
            continue;
        fputs("| `", stdout);
        if (option_has_letter(option))
            printf("-%c%s", option->key, option->name ? "`, `" : "");
        if (option->name)
            printf("--%s", option->name);
        if (option->arg)
            printf(option->flags & OPTION_ARG_OPTIONAL ? " [%s]" : " %s", option->arg);
        printf("` | %s |\n", option->doc);
    }
}

static void write_keys(void)
{
    begin_table(nullptr, "Key | Groups by");
    for (enum sort_key key = 0; key < KEY_COUNT; key++)
        printf("| `%s` | %s |\n", key_get_info(key)->name, key_get_info(key)->help);
}

static void write_fields(void)
{
    begin_table(nullptr, "Field | Meaning");
    for (enum column_kind kind = 0; kind < COLUMN_KEY; kind++)
        printf("| `%s` | %s |\n", column_get_info(kind)->name, column_get_info(kind)->help);
}

static void write_formats(void)
{
    begin_table(nullptr, "Format | Extensions");
    for (size_t i = 0; i < exporter_count; i++) {
        printf("| `%s` ", exporter_table[i].name);
        for (size_t j = 0; exporter_table[i].extensions[j]; j++)
            printf("%s `%s`", j ? "," : "|", exporter_table[i].extensions[j]);
        puts(" |");
    }
}

static void write_actions(void)
{
    enum action_group group = ACTION_GROUP_COUNT;
    for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++) {
        const struct action_info *info = &action_table[action];
        if (info->group != group)
            begin_table(action_group_titles[info->group], "Keys | Action");
        group = info->group;
        for (size_t i = 0; i < ACTION_KEYS_MAX && info->keys[i]; i++)
            printf("%s `%s`", i ? "," : "|", input_get_key_name(info->keys[i], CHARSET_ASCII).text);
        printf(" | %s |\n", info->help);
    }
}

static bool write_table(const char *name)
{
    static const struct {
        const char *name;
        void (*write)(void);
    } tables[] = {
        {"options", write_options}, {"keys", write_keys},       {"fields", write_fields},
        {"actions", write_actions}, {"formats", write_formats},
    };
    for (size_t i = 0; i < countof(tables); i++) {
        if (strcmp(name, tables[i].name) == 0) {
            tables[i].write();
            putchar('\n');
            return true;
        }
    }
    fprintf(stderr, "there is no table named %s\n", name);
    return false;
}

bool tables_fill(void)
{
    AUTO_FREE char *line = nullptr;
    size_t size = 0;
    bool in_table = false;
    while (getline(&line, &size, stdin) > 0) {
        in_table &= strcmp(line, "<!-- end -->\n") != 0;
        if (in_table)
            continue;
        fputs(line, stdout);
        char name[16];
        in_table = sscanf(line, "<!-- table: %15s", name) == 1;
        if (in_table && !write_table(name))
            return false;
    }
    return true;
}
