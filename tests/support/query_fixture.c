#include "tests/support/query_fixture.h"

#include "base/alloc.h"
#include "tests/support/unit.h"

void query_fixture_init(struct query_fixture *fixture, struct histogram_options options)
{
    *fixture = (struct query_fixture){.run = synthetic_run_create(options),
                                      .engine = query_engine_create()};
}

void query_fixture_deinit(struct query_fixture *fixture)
{
    query_result_deinit(&fixture->result);
    query_engine_destroy(fixture->engine);
    synthetic_run_destroy(fixture->run);
}

struct query query_fixture_make_query(const struct query_fixture *fixture,
                                      struct snapshot *snapshot, struct snapshot *baseline)
{
    return (struct query){
        .snapshot = snapshot,
        .scope = fixture->scope,
        .baseline = baseline,
        .needs_table = true,
        .ranking = fixture->ranking,
        .needs_command_trees = true,
        .timeline = TIMELINE_INCREMENTAL,
    };
}

void query_fixture_build_table(struct query_fixture *fixture, const char *keys,
                               struct snapshot *baseline)
{
    struct error error;
    assert_true(sort_keys_parse(keys, &fixture->ranking.keys, &error));
    struct query query = query_fixture_make_query(
        fixture, histogram_take_snapshot(fixture->run->sink.histogram), baseline);
    query_result_deinit(&fixture->result);
    assert_true(query_engine_run(fixture->engine, &query, nullptr, &fixture->result));
    snapshot_unref(query.snapshot);
    fixture->profile = fixture->result.profile;
    fixture->table = fixture->result.table;
}

struct call_tree query_fixture_build_flame(const struct query_fixture *fixture,
                                           enum call_direction direction,
                                           const struct flame_focus *focus)
{
    return flame_tree_build(fixture->result.commands, fixture->result.baseline_commands, direction,
                            focus);
}

const struct table_row *query_fixture_find_row(const struct query_fixture *fixture,
                                               const char *text)
{
    const struct sort_keys *keys = &fixture->ranking.keys;
    for (size_t i = 0; i < fixture->table->row_count; i++) {
        const struct table_row *row = table_get_row(fixture->table, i);
        enum sort_key key = keys->keys[fixture->ranking.hierarchy ? row->level : keys->count - 1];
        const char *own = table_get_key(fixture->table, row, key).text;
        if (own && strcmp(own, text) == 0)
            return row;
    }
    return nullptr;
}

double query_fixture_get_number(const struct query_fixture *fixture, const char *text,
                                enum column_kind kind)
{
    const struct table_row *row = query_fixture_find_row(fixture, text);
    if (!row)
        fail_msg("no row %s", text);
    return table_get_number(fixture->table, row, (struct column){kind, 0, 0});
}

static void write_node(FILE *stream, const struct call_tree *tree, call_index node)
{
    fprintf(stream, "%s%s=%.0f", tree->details[node].name,
            tree->nodes[node].is_recursive ? "*" : "",
            tree->nodes[node].total / (double)MILLISECOND);
    call_index first = call_tree_get_first_child(tree, node);
    for (call_index child = first; child; child = call_tree_get_next_sibling(tree, child)) {
        fputc(child == first ? '(' : ' ', stream);
        write_node(stream, tree, child);
    }
    if (first)
        fputc(')', stream);
}

void assert_tree(struct call_tree tree, const char *expected)
{
    AUTO_FREE char *text = nullptr;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    write_node(stream, &tree, 0);
    fclose(stream);
    call_tree_deinit(&tree);
    assert_string_equal(text, expected);
}
