#include "tests/support/import_assertions.h"

#include "tests/support/query_fixture.h"
#include "tests/support/unit.h"

void assert_bytes_read_as(const void *data, size_t size, const char *expected)
{
    AUTO_IMPORTED struct imported imported = imported_from(data, size);
    assert_string_equal(imported.error.message, "");
    AUTO_FREE char *written = profile_write_folded(imported.profile);
    assert_string_equal(written, expected);
}

void assert_reads_as(const char *text, const char *expected)
{
    assert_bytes_read_as(text, strlen(text), expected);
}

void assert_bytes_rejected(const void *data, size_t size, const char *reason)
{
    AUTO_IMPORTED struct imported imported = imported_from(data, size);
    assert_null(imported.profile);
    if (!strstr(imported.error.message, reason))
        fail_msg("no '%s' in: %s", reason, imported.error.message);
}

struct imported import_text(const char *text)
{
    struct imported imported = imported_from(text, strlen(text));
    assert_string_equal(imported.error.message, "");
    return imported;
}

bool imported_has_notice(const struct imported *imported, const char *text)
{
    struct notice notices[NOTICES_MAX];
    for (size_t i = notices_read(imported->sink.notices, notices); i-- > 0;)
        if (strstr(notices[i].text, text))
            return true;
    return false;
}

double imported_get_self(const struct imported *imported, enum sort_key key, const char *text)
{
    struct query_fixture fixture = {.ranking.keys = {1, {key}}};
    AUTO_RESULT struct query_result result = query_table(imported->profile, &fixture.ranking);
    fixture.table = result.table;
    return query_fixture_find_row(&fixture, text)
               ? query_fixture_get_number(&fixture, text, COLUMN_SELF)
               : -1;
}
