// Touches fresh pages, and prints the number of page faults that getrusage reports for the process.
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { PAGE_COUNT = 5000 };

int main(void)
{
    size_t page_size = getpagesize(), size = PAGE_COUNT * page_size;
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return 1;
    madvise(pages, size, MADV_NOHUGEPAGE);
    for (size_t offset = 0; offset < size; offset += page_size)
        pages[offset] = 1;
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return printf("%ld\n", usage.ru_minflt + usage.ru_majflt) < 0;
}
