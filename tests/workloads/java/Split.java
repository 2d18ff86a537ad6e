package demo;

/** Calls one method from two callers, with three quarters of the iterations under the first. */
public class Split {
    static final int[] TABLE = new int[8000];
    static volatile long result;
    static int length = 2000; // With a constant, JDK 8 leaves no guard or poll near the loops.

    static long hash(int[] values, int count, long state) {
        for (int i = 0; i < count; i++) state = (state ^ values[i]) * 0x100000001b3L + (state >>> 29);
        return state;
    }

    static long runMajor(int count, long state) {
        return hash(TABLE, 3 * count, state);
    }

    static long runMinor(int count, long state) {
        return hash(TABLE, count, state);
    }

    static long runBoth(int count, long state) {
        return runMinor(count, runMajor(count, state));
    }

    static void measure() {
        for (int i = 0; i < 100; i++) result = runBoth(length, result);
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 20000; i++) result = runBoth(20, result);
        for (long deadline = Clock.getDeadline(); Clock.getMilliseconds() < deadline; ) measure();
    }
}
