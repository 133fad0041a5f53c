import java.util.*;

public class Exercise {
    public static void main(String[] args) {
        System.out.println("Hello " + List.of(args).stream().map(s -> s + 1).toList());
    }
}
