#include "base/string_pool.h"

uint32_t string_pool_intern(struct string_pool *pool, const char *text)
{
    uint32_t id = identity_table_intern(&pool->identities, identity_of_text(text));
    if (id == arrlenu(pool->texts)) {
        size_t length = strlen(text);
        arrput(pool->texts, arena_copy_string(&pool->storage, text, length));
        pool->text_bytes += length + 2 * sizeof(char *);
    }
    return id;
}

const char *string_pool_intern_text(struct string_pool *pool, const char *text)
{
    if (!text)
        return nullptr;
    uint32_t id = string_pool_intern(pool, text);
    return pool->texts[id];
}

size_t string_pool_bytes(const struct string_pool *pool)
{
    return pool->text_bytes + identity_table_bytes(&pool->identities);
}

void string_pool_deinit(struct string_pool *pool)
{
    arena_deinit(&pool->storage);
    arrfree(pool->texts);
    identity_table_deinit(&pool->identities);
    pool->text_bytes = 0;
}
