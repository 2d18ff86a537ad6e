#include "agg/query/annotate/source_files.h"

#include "base/line_reader.h"
#include "base/text.h"
#include "symbols/lookup.h"

#include <ctype.h>
#include <sys/stat.h>

// Past these limits a line is known by its file and number alone, or truncated.
static constexpr size_t FILE_SIZE_MAX = 16 * MIB;
static constexpr size_t ALL_FILES_SIZE_MAX = 32 * MIB;
static constexpr size_t LINE_LENGTH_MAX = 400;

static constexpr size_t TAB_WIDTH = 4;

struct source_line {
    uint32_t number, start, length;
};

struct source_file {
    char *content;
    size_t size;
    struct source_line *lines; // stb_ds array, by number, without the blank ones.
};

static struct source_file read_file(struct object *object, const char *path, size_t size_limit)
{
    AUTO_CLOSE int descriptor = object_open_source(object, path);
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0 || (size_t)status.st_size > size_limit)
        return (struct source_file){0};
    struct source_file file = {.content = alloc_bytes(status.st_size)};
    ssize_t read_size = pread(descriptor, file.content, status.st_size, 0);
    file.size = MAX(read_size, 0);
    struct line_reader lines = line_reader_open(bytes_of(file.content, file.size));
    for (struct text_span line; line_reader_next(&lines, &line);) {
        struct source_line position = {lines.number, line.text - file.content, line.length};
        arrput(file.lines, position);
    }
    return file;
}

static const struct source_file *get_file(struct source_files *sources, struct object *object,
                                          const char *path)
{
    uint32_t id = string_pool_intern(&sources->paths, path);
    if (id == arrlenu(sources->files)) {
        size_t remaining_size = ALL_FILES_SIZE_MAX;
        for (size_t i = 0; i < id; i++)
            remaining_size -= sources->files[i].size;
        arrput(sources->files, read_file(object, path, MIN(remaining_size, FILE_SIZE_MAX)));
    }
    return &sources->files[id];
}

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(((const struct source_line *)left)->number,
                   ((const struct source_line *)right)->number);
}

static const struct source_line *find_line(const struct source_file *file, uint32_t number)
{
    return file->lines ? bsearch(&(struct source_line){.number = number}, file->lines,
                                 arrlenu(file->lines), sizeof *file->lines, compare_numbers)
                       : nullptr;
}

char *source_files_get_line(struct source_files *sources, struct object *object, const char *path,
                            uint32_t number)
{
    const struct source_file *file = get_file(sources, object, path);
    const struct source_line *line = find_line(file, number);
    if (!line)
        return nullptr;
    AUTO_FREE char *text =
        alloc_substring(file->content + line->start, MIN(line->length, LINE_LENGTH_MAX));
    for (char *tab = text; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    return text_clean(text);
}

char *source_files_get_indented_line(struct source_files *sources, struct object *object,
                                     const char *path, uint32_t number)
{
    AUTO_FREE char *text = source_files_get_line(sources, object, path, number);
    const struct source_file *file = get_file(sources, object, path);
    const struct source_line *line = find_line(file, number);
    if (!line)
        return nullptr;
    size_t width = 0;
    for (size_t at = line->start; at && isblank((uint8_t)file->content[at - 1]); at--)
        width += file->content[at - 1] == '\t' ? TAB_WIDTH : 1;
    return alloc_printf("%*s%s", (int)MIN(width, LINE_LENGTH_MAX), "", text);
}

uint32_t source_files_count_lines(struct source_files *sources, struct object *object,
                                  const char *path)
{
    const struct source_file *file = get_file(sources, object, path);
    return file->lines ? arrlast(file->lines).number : 0;
}

void source_files_deinit(struct source_files *sources)
{
    for (size_t i = 0; i < arrlenu(sources->files); i++) {
        free(sources->files[i].content);
        arrfree(sources->files[i].lines);
    }
    arrfree(sources->files);
    string_pool_deinit(&sources->paths);
}
