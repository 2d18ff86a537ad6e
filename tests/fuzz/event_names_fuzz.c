// Lists of events and of CPUs, as the user types them.
#include "base/alloc.h"
#include "sampler/event_spec/event_parser.h"
#include "tests/support/fake_kernel.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    // A PMU without events: listing a real one for each unknown name would dominate the run time.
    setenv("LIBPFM_FORCE_PMU", "perf_raw", 1);
    AUTO_FREE char *text = alloc_copy(data, size, size + 1);
    struct cpu_set cpus;
    cpu_set_parse(&cpus, text);

    struct fake_kernel *fake = fake_kernel_create("0-3");
    if (strchr(text, '/'))
        fake_kernel_add_pmu(fake, "cpu", PERF_TYPE_RAW, "0-1");
    AUTO_ARRAY struct sampling_event_request *requests = nullptr;
    arrput(requests, ((struct sampling_event_request){.list = text}));
    struct event_spec_list list;
    struct error error;
    (void)event_parser_parse(&list, &(struct sampling_options){.events = requests}, &fake->kernel,
                             &error);
    event_parser_free_list(&list);
    fake_kernel_destroy(fake);
    return 0;
}
