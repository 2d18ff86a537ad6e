#include "tests/support/maps_fixture.h"

#include "base/alloc.h"

#include <sys/stat.h>

struct maps_fixture *maps_fixture_create(pid_t pid)
{
    struct maps_fixture *maps_fixture = ALLOC(struct maps_fixture);
    struct error error;
    maps_fixture->notices = notices_create();
    maps_fixture->context.objects =
        objects_create(&maps_fixture->options, maps_fixture->notices, nullptr, &error);
    maps_fixture->context.process_info = pid ? &process_info_procfs : &process_info_recorded;
    maps_fixture->maps = maps_create(&maps_fixture->context, pid);
    return maps_fixture;
}

void maps_fixture_destroy(struct maps_fixture *maps_fixture)
{
    maps_destroy(maps_fixture->maps);
    maps_context_deinit(&maps_fixture->context);
    objects_destroy(maps_fixture->context.objects);
    notices_destroy(maps_fixture->notices);
    free(maps_fixture);
}

void maps_fixture_add_file(struct maps_fixture *maps_fixture, const char *path, run_address start,
                           size_t size)
{
    struct stat status;
    if (stat(path, &status) != 0)
        abort();
    maps_add(maps_fixture->maps, &(struct mapping_event){.start = start,
                                                         .end = start + size,
                                                         .path = path,
                                                         .device = status.st_dev,
                                                         .inode = status.st_ino,
                                                         .is_executable = true});
}

void maps_fixture_add_jit(struct maps_fixture *maps_fixture, run_address start, size_t size)
{
    maps_add(maps_fixture->maps,
             &(struct mapping_event){
                 .start = start, .end = start + size, .path = "//anon", .is_executable = true});
}
