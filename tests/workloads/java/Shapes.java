package demo;

import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.function.LongUnaryOperator;

/** Runs the method that its argument names. Each has stacks of one known shape. */
public class Shapes {
    static volatile long result;
    static volatile Object garbage;

    // Methods that are mostly prologue and epilogue.
    static long callThird(long value) { return value + 1; }
    static long callSecond(long value) { return callThird(value) + callThird(value + 1); }
    static long callFirst(long value) { return callSecond(value) + callSecond(value + 1); }

    static void makeCalls() {
        for (int i = 0; i < 10000; i++) result += callFirst(i);
    }

    static class One implements LongUnaryOperator { public long applyAsLong(long x) { return x + 1; } }
    static class Two implements LongUnaryOperator { public long applyAsLong(long x) { return x + 2; } }
    static class Six implements LongUnaryOperator { public long applyAsLong(long x) { return x + 6; } }
    static final LongUnaryOperator[] OPERATORS = {new One(), new Two(), new Six()};

    static void dispatchCalls() {
        long value = 0;
        for (int i = 0; i < 10000; i++) value = OPERATORS[i % 3].applyAsLong(value);
        result = value;
    }

    static final long[] SOURCE = new long[4096], DESTINATION = new long[4096];

    static void copyArrays() {
        for (int i = 0; i < 1000; i++) System.arraycopy(SOURCE, 0, DESTINATION, 0, 4000 + i % 2);
    }

    static void callLambda() {
        Runnable lambda = () -> result = Split.hash(Split.TABLE, 8000, result);
        lambda.run();
    }

    static final Map<Object, Object> MAP = new HashMap<>();
    static final Object KEY = Arrays.asList(new Object[200]);

    static void searchMap() {
        MAP.put("key", "value");
        for (int i = 0; i < 1000; i++) garbage = MAP.get(KEY);
    }

    static void collectGarbage() {
        System.gc();
    }

    // Native code that calls back, and that blocks. See shapes_jni.c.
    static native long callNative(int iterations);
    static native void blockInNative();
    static long callBack(long state) { return Split.hash(Split.TABLE, 8000, state); }

    static void crossJni() {
        result = callNative(8000);
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments[0].equals("crossJni")) System.loadLibrary("shapes_jni");
        for (long deadline = Clock.getDeadline(); Clock.getMilliseconds() < deadline; )
            for (int i = 0; i < 10; i++)
                switch (arguments[0]) {
                    case "makeCalls": makeCalls(); break;
                    case "dispatchCalls": dispatchCalls(); break;
                    case "copyArrays": copyArrays(); break;
                    case "callLambda": callLambda(); break;
                    case "searchMap": searchMap(); break;
                    case "crossJni": crossJni(); break;
                    case "collectGarbage": collectGarbage(); deadline -= 20; break;
                    default: throw new IllegalArgumentException("unknown shape " + arguments[0]);
                }
    }
}
