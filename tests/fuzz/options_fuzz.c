// The input is the arguments, with a NUL between each two.
#include "ui/options/options.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = alloc_copy(data, size, size + 1);
    AUTO_ARRAY char **arguments = nullptr;
    arrput(arguments, "stacktop");
    for (char *word = text; word < text + size; word += strlen(word) + 1) {
        // The C library's regcomp takes exponential time and memory on nested repeats.
        if (strpbrk(word, "{*") || strstr(word, "++"))
            return 0;
        arrput(arguments, word);
    }
    int count = (int)arrlen(arguments);
    arrput(arguments, nullptr);

    struct options options;
    struct error error;
    if (!options_parse(&options, count, arguments, size % 2, &error) && !error.kind)
        abort();
    options_deinit(&options);
    return 0;
}
