import java.sql.*;

public class Ledger {
    public static void main(String[] args) throws SQLException {
        try (Connection db = DriverManager.getConnection(args[0]); Statement sql = db.createStatement()) {
            db.setAutoCommit(false);
            sql.execute("create table entry (id int primary key, account varchar(20), cents bigint)");
            PreparedStatement insert = db.prepareStatement("insert into entry values (?, ?, ?)");
            for (int i = 0; i < Integer.parseInt(args[1]) * 40; i++) {
                insert.setInt(1, i);
                insert.setString(2, "café " + i % 7);
                insert.setLong(3, i * 7919L % 1000);
                insert.executeUpdate();
            }
            db.commit();
            sql.execute("delete from entry where cents > 500");
            db.rollback();
            ResultSet rows = sql.executeQuery("select account, sum(cents) from entry group by account order by 2");
            while (rows.next()) System.out.println(rows.getString(1) + " " + rows.getLong(2));
            db.commit();
        }
    }
}
