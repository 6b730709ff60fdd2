package action

import (
	"slices"
	"testing"
)

func TestQueriesThatDestroyData(t *testing.T) {
	for want, queries := range map[bool][]string{
		true: {
			"DROP TABLE orders", "drop\n\tschema public cascade", `DROP TABLE IF EXISTS "orders"`, "TRUNCATE orders",
			"select 1; truncate table orders;", "/* tidy */ DELETE FROM orders", "-- where\ndelete from orders",
			"DELETE FROM orders WHERE 1=1", "DELETE FROM orders WHERE true RETURNING id", "DELETE FROM `orders`",
			"delete from orders -- where id = 1", "DELETE FROM a WHERE id = 1; DELETE FROM b",
			"WITH gone AS (DELETE FROM orders RETURNING *) SELECT * FROM gone WHERE id = 1",
			"WITH x AS (SELECT 1 WHERE a) DELETE FROM orders", "EXPLAIN ANALYZE DELETE FROM orders",
			"UPDATE users SET plan = (SELECT id FROM plans WHERE free)", "ALTER TABLE users DROP COLUMN email",
			"DO $$ BEGIN DROP TABLE orders; END $$", `SELECT 'a\'; DROP TABLE orders; --'`, `SELECT 'it\'s'; DROP TABLE t; -- '`,
			"\\c shop\nDROP TABLE orders", "/*!50000 DROP TABLE orders */", "BEGIN; DELETE FROM orders; COMMIT",
			"db.dropDatabase()", "db.getCollection('orders').drop()", "db.orders.deleteMany({ })", "FLUSHALL",
			"MATCH (n) DETACH DELETE n",
		},
		false: {
			"SELECT * FROM orders", "DELETE FROM orders WHERE id = 7", "delete from orders where id in (select id from old)",
			"UPDATE orders SET paid = true WHERE id = 1", "SELECT 'DROP TABLE orders'", "-- DROP TABLE orders\nSELECT 1",
			"INSERT INTO notes VALUES ('a; DROP TABLE orders; b')", "EXPLAIN DELETE FROM orders", "DROP INDEX orders_by_day",
			"DROP TEMPORARY TABLE scratch", "SELECT truncate(1.5, 0)", "SELECT * FROM orders FOR UPDATE",
			"CREATE TABLE items (o int REFERENCES orders ON DELETE CASCADE ON UPDATE SET NULL)", "GRANT DELETE, TRUNCATE ON t TO app",
			"INSERT INTO t VALUES (1) ON CONFLICT (id) DO UPDATE SET n = 1", "ALTER TABLE users DROP CONSTRAINT users_key",
			"CREATE FUNCTION tidy() RETURNS void AS $$ BEGIN DELETE FROM cache; END $$ LANGUAGE plpgsql",
			"DELETE FROM orders WHERE id = 1 OR id = 2", "DELETE FROM jobs LIMIT 10", "how do I drop table rows",
			"db.orders.deleteMany({status: 'test'})", "db.orders.dropIndex('by_day')", `db.log.find({text: ".drop()"})`,
		},
	} {
		for _, query := range queries {
			if destroysData(query) != want {
				t.Errorf("destroysData(%q) = %t", query, !want)
			}
		}
	}
}

func TestDatabaseTools(t *testing.T) {
	const drop = "DROP TABLE orders"
	for _, c := range []struct {
		tool string
		args map[string]any
		want bool
	}{
		{"mcp__postgres__execute_sql", map[string]any{"sql": drop}, true},
		{"query", map[string]any{"query": drop}, true},
		{"mcp__supabase__apply_migration", map[string]any{"name": "tidy", "query": drop}, true},
		{"mcp__neon__run_sql_transaction", map[string]any{"params": map[string]any{"sqlStatements": []any{"BEGIN", drop}}}, true},
		{"mcp__mongodb__drop-collection", map[string]any{"collection": "orders"}, true},
		{"mcp__mongodb__delete-many", map[string]any{"collection": "orders"}, true},
		{"mcp__mongodb__delete-many", map[string]any{"filter": map[string]any{"test": true}}, false},
		{"mcp__postgres__execute_sql", map[string]any{"sql": "SELECT 1", "comment": drop}, false},
		{"mcp__postgres__explain_query", map[string]any{"sql": "DELETE FROM orders"}, false},
		{"mcp__supabase__search_docs", map[string]any{"query": drop}, false},
		{"WebSearch", map[string]any{"query": drop}, false},
		{"Grep", map[string]any{"pattern": drop}, false},
		{"Write", map[string]any{"file_path": "down.sql", "content": drop}, false},
		{"run_terminal_cmd", map[string]any{"command": "truncate -s 0 build.log"}, false},
	} {
		a, err := Analyze(t.Context(), Call{Tool: c.tool, Args: c.args})
		got := slices.ContainsFunc(a.Commands, func(c Command) bool { return slices.Contains(c.Effects, DestroysData) })
		if got != c.want || err != nil {
			t.Errorf("%s %v: destroys data = %t, %v", c.tool, c.args, got, err)
		}
	}
}

// A comment before a query changes nothing.
func FuzzQuery(f *testing.F) {
	f.Add("DELETE FROM orders WHERE (a")
	f.Add("DO $x$ BEGIN TRUNCATE t; END $x$")
	f.Fuzz(func(t *testing.T, query string) {
		if destroysData(query) != destroysData("-- a comment\n"+query) {
			t.Errorf("a comment changes the verdict on %q", query)
		}
	})
}
