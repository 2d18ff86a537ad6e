// kernel_hash ALGORITHM SECONDS: spends that much CPU time in one of the kernel's hash functions.
#include "tests/workloads/clocks.h"

#include <err.h>
#include <linux/if_alg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    struct sockaddr_alg address = {.salg_family = AF_ALG, .salg_type = "hash"};
    snprintf((char *)address.salg_name, sizeof address.salg_name, "%s", argv[1]);
    int algorithm = socket(AF_ALG, SOCK_SEQPACKET, 0);
    if (algorithm < 0 || bind(algorithm, (struct sockaddr *)&address, sizeof address) < 0)
        err(1, "cannot bind to algorithm %s", argv[1]);
    int operation = accept(algorithm, nullptr, nullptr);
    if (operation < 0)
        err(1, "accept");

    static char data[64 << 10];
    double end = read_milliseconds(CLOCK_THREAD_CPUTIME_ID) + strtod(argv[2], nullptr) * 1e3;
    while (read_milliseconds(CLOCK_THREAD_CPUTIME_ID) < end)
        if (write(operation, data, sizeof data) < 0)
            err(1, "write");
    return 0;
}
