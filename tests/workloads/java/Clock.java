package demo;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Bounds a workload by its own CPU time, so that it yields as many samples on a loaded machine. */
final class Clock {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

    static long getMilliseconds() {
        return THREADS.getCurrentThreadCpuTime() / 1000000;
    }

    static long getDeadline() {
        return getMilliseconds() + Long.getLong("milliseconds", 400);
    }
}
