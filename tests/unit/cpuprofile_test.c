#include "base/alloc.h"
#include "tests/support/import_assertions.h"
#include "tests/support/unit.h"

#define NODE(id, name, url, rest)                                                                  \
    "{'id':" #id ",'callFrame':{'functionName':'" name "','url':'" url                             \
    "','lineNumber':4,'columnNumber':2}" rest "}"
#define ROOT NODE(1, "(root)", "", ",'children':[2,3]")
#define IDLE NODE(2, "(idle)", "", "")
#define MAIN NODE(3, "", "file:///srv/my%20app.js", "")
#define TOTAL                                                                                      \
    NODE(9, "total", "/srv/cart.js",                                                               \
         ",'parent':3,'positionTicks':[{'line':7,'ticks':1},{'line':8,'ticks':3}]")
#define NODES "'nodes':[" ROOT "," IDLE "," MAIN "," TOTAL "]"

// The caller frees the result.
static char *convert_quotes(const char *text)
{
    char *json = alloc_string(text);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    return json;
}

static struct imported import_json(const char *text)
{
    AUTO_FREE char *json = convert_quotes(text);
    return import_text(json);
}

static void assert_json_rejected(const char *text, const char *reason)
{
    AUTO_FREE char *json = convert_quotes(text);
    assert_bytes_rejected(json, strlen(json), reason);
}

TEST(a_sample_lasts_until_the_next_one_in_time)
{
    AUTO_IMPORTED struct imported imported =
        import_json("\xef\xbb\xbf{\r\n " NODES ",'startTime':500,'endTime':4000600,"
                    "'samples':[9,3,2,1],'timeDeltas':[100,3000000,-2000000,2500000]}");
    AUTO_FREE char *folded = profile_write_folded(imported.profile);
    assert_string_equal(folded, "node;(anonymous:5:3) (my app.js) 500000000\n"
                                "node;(anonymous:5:3) (my app.js);total (cart.js) 1000000000\n"
                                "node;(idle) 2000000000\n"
                                "node;[no stack] 500000000\n");
    assert_near(imported.profile->summary.seconds, 4, 1e-9);
    assert_in_range(snapshot_get_slice_count(imported.profile->snapshot), 3, 5);
    assert_near(imported_get_self(&imported, KEY_STATE, "sleeping"), 50, 1e-9);
}

TEST(frames_have_the_runtime_and_the_sampled_lines)
{
    AUTO_IMPORTED struct imported imported =
        import_json("{'profile':{" NODES ",'startTime':0,'endTime':40,"
                    "'samples':[9,9,9,9],'timeDeltas':[0,10,10,10]}}");
    assert_near(imported_get_self(&imported, KEY_RUNTIME, "node"), 100, 0);
    assert_near(imported_get_self(&imported, KEY_SRCLINE, "cart.js:7"), 25, 0);
    assert_near(imported_get_self(&imported, KEY_SRCLINE, "cart.js:8"), 75, 0);
    assert_near(imported_get_self(&imported, KEY_SRCLINE, "my app.js:5"), 0, 0);
}

// A chain of `depth` nodes, with `sample_count` samples of its leaf. The caller frees the result.
static char *make_chain(int depth, int sample_count)
{
    char *text = nullptr;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    fputs("{\"endTime\":9,\"nodes\":[{\"id\":1,\"callFrame\":{}}", stream);
    for (int id = 2; id <= depth; id++)
        fprintf(stream, ",{\"id\":%d,\"parent\":%d,\"callFrame\":{}}", id, id - 1);
    fputs("],\"samples\":[", stream);
    for (int i = 0; i < sample_count; i++)
        fprintf(stream, "%s%d", i ? "," : "", depth);
    fputs("],\"timeDeltas\":[", stream);
    for (int i = 0; i < sample_count; i++)
        fputs(i ? ",0" : "0", stream);
    fputs("]}", stream);
    fclose(stream);
    return text;
}

TEST(a_stack_at_the_depth_limit_of_v8_is_marked)
{
    for (int depth = 200; depth <= 255; depth += 55) {
        AUTO_FREE char *text = make_chain(depth, 1);
        AUTO_IMPORTED struct imported imported = import_text(text);
        assert_near(imported.profile->summary.sums->truncated.samples, depth == 255, 0);
    }
}

TEST(a_file_past_a_limit_is_rejected)
{
    AUTO_FREE char *repetitive = make_chain(STACK_DEPTH_MAX, 20000);
    assert_bytes_rejected(repetitive, strlen(repetitive), "64 times its size in frames");
    AUTO_FREE char *nested = alloc_bytes(5 * MIB);
    memset(nested, '[', 5 * MIB);
    nested[0] = '{';
    nested[1] = '"';
    assert_bytes_rejected(nested, 5 * MIB, "4194304 objects and arrays");
}

TEST(an_invalid_file_is_rejected_with_the_cause)
{
    assert_json_rejected("{" NODES ",'samples':[9", "not valid JSON at line 1");
    assert_json_rejected("{'version':1,'events':[]}", "no array \"nodes\"");
    assert_json_rejected("{" NODES ",'samples':[9],'timeDeltas':[]}", "different numbers");
    assert_json_rejected("{" NODES ",'samples':[8],'timeDeltas':[1]}", "sample of a missing node");
    assert_json_rejected("{" NODES ",'samples':[9],'timeDeltas':[1e300]}", "invalid time delta");
    assert_json_rejected("{'nodes':[" ROOT "],'samples':[],'timeDeltas':[]}", "missing node");
    assert_json_rejected("{'nodes':[" IDLE "," IDLE "],'samples':[],'timeDeltas':[]}", "duplicate");
    assert_json_rejected(
        "{'nodes':[" NODE(1, "f", "", ",'parent':1") "],'samples':[],'timeDeltas':[]}", "cycle");
    assert_reads_as("{main};f 1\n", "{main};f 1\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sample_lasts_until_the_next_one_in_time),
        cmocka_unit_test(frames_have_the_runtime_and_the_sampled_lines),
        cmocka_unit_test(a_stack_at_the_depth_limit_of_v8_is_marked),
        cmocka_unit_test(a_file_past_a_limit_is_rejected),
        cmocka_unit_test(an_invalid_file_is_rejected_with_the_cause),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
