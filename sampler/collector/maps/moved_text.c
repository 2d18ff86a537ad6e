#include "sampler/collector/maps/moved_text.h"

#include "sampler/collector/maps/layout.h"
#include "symbols/object.h"

static struct mapping_event copy_line(struct moved_text_scan *scan,
                                      const struct mapping_event *line)
{
    struct mapping_event copy = *line;
    copy.path = arena_copy_string(&scan->paths, line->path, strlen(line->path));
    return copy;
}

static void anchor_pending(struct moved_text_scan *scan, struct mapping_event anchor)
{
    for (size_t i = 0; i < arrlenu(scan->pending); i++) {
        scan->pending[i].anchor = anchor;
        arrput(scan->candidates, scan->pending[i]);
    }
    arrclear(scan->pending);
}

// An executable mapping with an offset is never an anchor: V8 maps a second copy of its builtins
// next to its generated code.
void moved_text_add_line(struct moved_text_scan *scan, const struct mapping_event *line)
{
    if (maps_is_anonymous(line)) {
        if (line->is_executable)
            arrput(scan->pending, ((struct moved_text_candidate){line->start, .end = line->end}));
        if (scan->header.inode && line->start == scan->file_code_end) // BOLT's text comes last.
            anchor_pending(scan, scan->header);
        return;
    }
    if (!line->inode)
        return;
    bool is_same_file = line->inode == scan->header.inode && line->device == scan->header.device;
    if (is_same_file && (line->offset || line->start == scan->file_end)) {
        anchor_pending(scan, scan->header);
    } else {
        // The program's header may have moved with its text.
        bool is_program =
            line->offset && scan->executable && strcmp(line->path, scan->executable) == 0;
        if (!is_program)
            arrclear(scan->pending);
        else if (!line->is_executable)
            anchor_pending(scan, copy_line(scan, line));
        scan->header = line->offset ? (struct mapping_event){} : copy_line(scan, line);
    }
    scan->file_end = line->end;
    scan->file_code_end = line->is_executable ? line->end : 0;
}

void moved_text_deinit(struct moved_text_scan *scan)
{
    arrfree(scan->candidates);
    arrfree(scan->pending);
    arena_deinit(&scan->paths);
}

bool moved_text_find_mapping(const struct moved_text_candidate *candidate, struct object *file,
                             struct mapping_event *text)
{
    const struct mapping_event *anchor = &candidate->anchor;
    // A segment's first page may contain the end of the previous segment.
    uint64_t distance = anchor->offset ? (anchor->end - anchor->start) / 2 : 0;
    elf_address address;
    if (!object_offset_to_address(file, anchor->offset + distance, &address))
        return false;
    uint64_t bias = anchor->start + distance - address;
    struct object_code_range code;
    if (!object_find_code(file, MAX(candidate->start, bias) - bias,
                          MAX(candidate->end, bias) - bias, &code))
        return false;
    *text = *anchor;
    text->start = code.start + bias;
    text->end = code.end + bias;
    text->offset = code.offset;
    text->is_executable = true;
    return true;
}
