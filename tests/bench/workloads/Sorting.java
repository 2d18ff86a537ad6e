import java.util.Random;
import java.util.TreeMap;

/** Keeps a JVM busy in compiled code and in its collector. */
public class Sorting {
    public static void main(String[] arguments) {
        Random random = new Random(1);
        while (true) {
            TreeMap<String, Integer> counts = new TreeMap<>();
            for (int i = 0; i < 100_000; i++)
                counts.merge(Integer.toHexString(random.nextInt(50_000)), 1, Integer::sum);
        }
    }
}
