// A synthetic run and a query on it.
#pragma once

#include "agg/query/call_tree/flame.h"
#include "agg/query/engine/engine.h"
#include "tests/support/synthetic_run.h"

struct query_fixture {
    struct synthetic_run *run;
    struct query_engine *engine;
    struct scope scope;
    struct ranking ranking;
    struct query_result result;
    const struct profile *profile; // These two are the result's.
    struct table *table;
};

void query_fixture_init(struct query_fixture *fixture, struct histogram_options options);
void query_fixture_deinit(struct query_fixture *fixture);

// A query of `snapshot` for all that a result can have, with the fixture's scope and ranking.
struct query query_fixture_make_query(const struct query_fixture *fixture,
                                      struct snapshot *snapshot, struct snapshot *baseline);

// Takes a snapshot and ranks it by `keys`. `baseline` may be nullptr.
void query_fixture_build_table(struct query_fixture *fixture, const char *keys,
                               struct snapshot *baseline);

// The flame graph of the latest result. `focus` may be nullptr.
struct call_tree query_fixture_build_flame(const struct query_fixture *fixture,
                                           enum call_direction direction,
                                           const struct flame_focus *focus);

// The first row whose last key has this text, or nullptr.
const struct table_row *query_fixture_find_row(const struct query_fixture *fixture,
                                               const char *text);

// Fails the test if there is no such row.
double query_fixture_get_number(const struct query_fixture *fixture, const char *text,
                                enum column_kind kind);

// Asserts and frees the tree, written as "a=3(b=2 c*=1)": totals in milliseconds, and * for
// recursion.
void assert_tree(struct call_tree tree, const char *expected);
