/** Starting threads, and passing control between two. */
final class Threads {
    private int turn;

    private synchronized void play(int first, int rounds) {
        for (int i = first; i < rounds; i += 2) {
            try {
                while (turn != i) wait();
            } catch (InterruptedException e) {
                throw new AssertionError(e);
            }
            turn++;
            notify();
        }
    }

    static void register() {
        Corners.add("thread-start", 50, size -> {
            int[] count = {0};
            for (int i = 0; i < size; i++) Thread.ofPlatform().start(() -> count[0]++).join();
            return count[0];
        });
        Corners.add("wait-notify", 500, size -> {
            Threads game = new Threads();
            Thread other = Thread.ofPlatform().start(() -> game.play(1, size));
            game.play(0, size);
            other.join();
            return game.turn;
        });
    }
}
