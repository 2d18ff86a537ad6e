#include "agg/query/symbolize/function.h"

#include "symbols/object.h"

#include <inttypes.h>

enum lookup_state frame_find_symbol(struct frame frame, struct lookup_symbol *symbol,
                                    struct arena *strings)
{
    if (frame.object)
        return object_find_symbol(frame.object, frame.offset, symbol, strings);
    *symbol = (struct lookup_symbol){.start = frame.offset};
    if (frame_is_marker(frame))
        symbol->name =
            frame.kind == FRAME_KIND_TRUNCATED ? FRAME_TRUNCATED_NAME : FRAME_PRUNED_NAME;
    return LOOKUP_DONE;
}

bool frame_is_in_kernel(struct frame frame)
{
    return frame.object ? object_get_info(frame.object)->in_kernel : (int64_t)frame.offset < 0;
}

const char *frame_get_object_name(struct frame frame)
{
    return frame.object ? object_get_info(frame.object)->name : "[unknown]";
}

char *frame_format_unnamed(struct frame frame, const struct lookup_symbol *symbol)
{
    const char *dso = frame_get_object_name(frame);
    int length = (int)strlen(dso);
    if (length > 2 && dso[0] == '[' && dso[length - 1] == ']') {
        dso++;
        length -= 2;
    }
    elf_address address;
    if (!frame.object || !object_offset_to_address(frame.object, symbol->start, &address))
        address = symbol->start;
    return symbol->is_lump ? alloc_printf("[%.*s]", length, dso)
                           : alloc_printf("[%.*s+0x%" PRIx64 "]", length, dso, address);
}

enum lookup_state frame_format_variable(struct frame address, char **name)
{
    if (!address.object) {
        *name = alloc_printf("0x%" PRIx64, address.offset);
        return LOOKUP_DONE;
    }
    AUTO_ARENA struct arena strings = {};
    struct lookup_symbol symbol = {};
    elf_address elf = address.offset;
    enum lookup_state lookup = object_offset_to_address(address.object, address.offset, &elf)
                                   ? object_find_name(address.object, elf, &symbol, &strings)
                                   : LOOKUP_DONE;
    *name = alloc_printf("%s+0x%" PRIx64, symbol.name ?: frame_get_object_name(address),
                         symbol.name ? elf - symbol.start : elf);
    return lookup;
}
