package demo;

import java.nio.file.Files;
import java.nio.file.Paths;

/** Loads, compiles and unloads two classes of one shape in turn, so that each reuses addresses. */
public class Unloading {
    public static volatile long result;

    public static class Left implements Runnable {
        public void run() { for (int i = 0; i < 5000; i++) result += i; }
    }

    public static class Rear implements Runnable {
        public void run() { for (int i = 0; i < 5000; i++) result += i; }
    }

    static class Loader extends ClassLoader {
        Runnable load(String name) throws Exception {
            String path = System.getProperty("java.class.path") + "/demo/Unloading$" + name + ".class";
            byte[] code = Files.readAllBytes(Paths.get(path));
            return (Runnable) defineClass(null, code, 0, code.length).getConstructor().newInstance();
        }
    }

    static void repeat(Runnable task) {
        for (long deadline = Clock.getDeadline(); Clock.getMilliseconds() < deadline; )
            for (int i = 0; i < 10; i++) task.run();
    }

    static void runLeft() throws Exception { repeat(new Loader().load("Left")); }
    static void runRear() throws Exception { repeat(new Loader().load("Rear")); }

    public static void main(String[] arguments) throws Exception {
        for (int round = 0; round < 8; round++) {
            if (round % 2 == 0) runLeft();
            else runRear();
            System.gc();
        }
    }
}
