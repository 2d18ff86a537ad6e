#include "tests/support/database.h"

#define BACKEND "postgres/4242;main;PostgresMain;exec_simple_query;"

static const struct {
    const char *stack;
    uint32_t count;
} each_second[] = {
    {BACKEND "ExecScan;heapgetpage;ReadBuffer_common;BufTableLookup;hash_search_with_hash_value",
     500},
    {BACKEND "ExecUpdate;heap_update;ReadBuffer_common;BufTableLookup;hash_search_with_hash_value",
     210},
    {BACKEND "LockAcquireExtended;hash_search_with_hash_value", 290},
    {BACKEND
     "ExecScan;heapgetpage;ReadBuffer_common;pread@libc.so.6;vfs_read_[k];rep_movs_alternative_[k]",
     400},
    {BACKEND "ExecScan;heapgetpage", 150},
    {BACKEND "qsort;qsort;qsort;memcmp@libc.so.6", 50},
    {"postgres/4243;[truncated];XLogWrite", 20},
    {"nginx/77/78;main;ngx_http_parse;memcmp@libc.so.6", 300},
    {"indexer/90;main;std::vector<Posting, std::allocator<Posting> >::_M_realloc_insert<Posting "
     "const&>(Posting const&)",
     80},
};

void database_run(struct synthetic_run *synthetic_run, int seconds)
{
    while (seconds--) {
        for (size_t i = 0; i < countof(each_second); i++)
            synthetic_run_add_samples(synthetic_run, each_second[i].stack, each_second[i].count);
        synthetic_run_advance(synthetic_run, SECOND);
    }
}

struct synthetic_run *database_create(int seconds)
{
    struct synthetic_run *synthetic_run = synthetic_run_create((struct histogram_options){0});
    database_run(synthetic_run, seconds);
    return synthetic_run;
}
