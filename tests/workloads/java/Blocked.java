package demo;

import java.nio.ByteBuffer;
import java.nio.channels.Pipe;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.concurrent.locks.LockSupport;

/** Blocks one thread in each way, and then creates the file that $READY names. */
public class Blocked {
    static final Object HELD = new Object();

    static void blockInSleep() throws Exception { Thread.sleep(Long.MAX_VALUE); }
    static void blockInPark() { while (true) LockSupport.park(); }
    static void blockInMonitor() { synchronized (HELD) { HELD.notify(); } }
    static void blockInRead() throws Exception { Pipe.open().source().read(ByteBuffer.allocate(1)); }

    static void blockInWait() throws Exception {
        Object condition = new Object();
        synchronized (condition) { while (true) condition.wait(); }
    }

    interface Task { void run() throws Exception; }

    static void start(Task task) {
        new Thread(() -> {
            try {
                task.run();
            } catch (Exception exception) {
                throw new IllegalStateException(exception);
            }
        }).start();
    }

    public static void main(String[] arguments) throws Exception {
        System.loadLibrary("shapes_jni");
        synchronized (HELD) {
            start(Blocked::blockInSleep);
            start(Blocked::blockInPark);
            start(Blocked::blockInMonitor);
            start(Blocked::blockInRead);
            start(Blocked::blockInWait);
            start(Shapes::blockInNative);
            Files.createFile(Paths.get(System.getenv("READY")));
            while (true) Thread.sleep(20);
        }
    }
}
