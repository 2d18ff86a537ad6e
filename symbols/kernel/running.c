#include "symbols/kernel/running.h"

#include "base/alloc.h"
#include "symbols/build_id.h"
#include "symbols/elf/elf_file.h"

#include <fcntl.h>
#include <sys/utsname.h>

struct build_id running_kernel_read_build_id(const char *module)
{
    AUTO_FREE char *path = module ? alloc_printf("/sys/module/%s/notes/.note.gnu.build-id", module)
                                  : alloc_string("/sys/kernel/notes");
    AUTO_CLOSE int file = module && strchr(module, '/') ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    uint8_t notes[4 * KIB];
    ssize_t size = file < 0 ? 0 : read(file, notes, sizeof notes);
    return build_id_find_in_notes(bytes_of(notes, MAX(size, 0)));
}

char *running_kernel_find_image(const struct build_id *build_id, const char *symfs)
{
    struct utsname system;
    uname(&system);
    struct build_id_text id = build_id_text(build_id);
    AUTO_FREE char *by_id = alloc_printf("/usr/lib/debug/.build-id/%.2s/%s", id.hex, id.hex + 2);
    const char *const locations[][3] = {
        {by_id, "", ".debug"},
        {"/usr/lib/debug/boot/vmlinux-", system.release, ""},
        {"/usr/lib/debug/lib/modules/", system.release, "/vmlinux"},
        {"/lib/modules/", system.release, "/build/vmlinux"},
        {"/boot/vmlinux-", system.release, ""},
    };
    for (size_t i = 0; i < countof(locations); i++) {
        char *path = alloc_printf("%s%s%s%s", symfs ? symfs : "", locations[i][0], locations[i][1],
                                  locations[i][2]);
        if (access(path, R_OK) == 0)
            return path;
        free(path);
    }
    return nullptr;
}

bool running_kernel_read_code(run_address start, size_t size, uint8_t *out, struct error *error)
{
    int memory = open("/proc/kcore", O_RDONLY | O_CLOEXEC);
    if (memory < 0)
        return error_fail(error, "cannot open /proc/kcore: %m; give the kernel with -k VMLINUX");
    AUTO_ELF struct elf_file core;
    AUTO_ARRAY struct elf_segment *segments =
        elf_file_init(&core, memory) ? elf_file_segments(&core) : nullptr;
    file_offset offset;
    return (elf_segments_find_offset(segments, start, &offset) &&
            pread(core.descriptor, out, size, (off_t)offset) == (ssize_t)size) ||
           error_fail(error,
                      "/proc/kcore does not show this code; give the kernel with -k VMLINUX");
}
