import java.util.*;
import jdk.incubator.vector.*;

public class Lanes {
    public static void main(String[] args) {
        int[] numbers = new Random(1).ints(Integer.parseInt(args[0]) * 4001, -99, 99).toArray();
        VectorSpecies<Integer> species = IntVector.SPECIES_256;
        long sum = 0;
        for (int i = 0; i < numbers.length; i += species.length()) {
            IntVector lanes = IntVector.fromArray(species, numbers, i, species.indexInRange(i, numbers.length));
            lanes = lanes.mul(lanes, lanes.lt(0)).rearrange(VectorShuffle.iota(species, 3, 1, true)).compress(lanes.lt(50));
            var halves = (FloatVector) lanes.convert(VectorOperators.I2F, 0);
            sum = sum * 31 + lanes.reduceLanes(VectorOperators.XOR) + (long) halves.div(2).reduceLanes(VectorOperators.MAX);
        }
        System.out.println(sum + " " + (IntVector.SPECIES_PREFERRED.length() >= 2));
    }
}
