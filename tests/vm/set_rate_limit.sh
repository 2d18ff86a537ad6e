#!/bin/sh
# set_rate_limit HZ: sets the guest's kernel.perf_event_max_sample_rate, and stops the kernel from
# lowering it by itself. The limit is writable only while that adjustment is enabled.
sysctl -qw kernel.perf_cpu_time_max_percent=25 kernel.perf_event_max_sample_rate="$1" \
    kernel.perf_cpu_time_max_percent=0
