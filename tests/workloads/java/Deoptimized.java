package demo;

/** Does its work below a compiled frame that has been deoptimized, and has not resumed yet. */
public class Deoptimized {
    static class Base { int getValue() { return 1; } }
    static class Derived extends Base { int getValue() { return 2; } }

    static Base receiver = new Base();

    // Loading Derived invalidates the code that inlined Base.getValue.
    static void invalidate() throws Exception {
        Class.forName("demo.Deoptimized$Derived");
        for (long deadline = Clock.getDeadline(); Clock.getMilliseconds() < deadline; )
            Split.measure();
    }

    static void callInner(boolean isLast) throws Exception {
        if (isLast) invalidate();
    }

    static int callInlined(boolean isLast) throws Exception {
        callInner(isLast);
        return receiver.getValue();
    }

    static int callOuter(boolean isLast) throws Exception {
        return callInlined(isLast) + 1;
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 50000; i >= 0; i--) callOuter(i == 0);
    }
}
