package demo;

/** Works in a virtual thread, before and after it has been unmounted. It needs JDK 21 to run. */
public class Virtual {
    static void work() {
        for (int i = 0; i < 100; i++) Split.measure();
    }

    static void workMounted() { work(); }

    // The JVM thaws only the innermost frames of a deep stack.
    static void workResumed(int depth) {
        if (depth > 0) {
            workResumed(depth - 1);
        } else {
            Thread.yield();
            work();
        }
    }

    public static void main(String[] arguments) throws Exception {
        Runnable task = () -> {
            workMounted();
            workResumed(200);
        };
        ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task)).join();
    }
}
