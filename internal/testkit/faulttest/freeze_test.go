//go:build unix

package faulttest

import (
	"slices"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/internal/testkit/storetest"
)

func TestOneOfThreeReplicasFreezes(t *testing.T) {
	t.Parallel()
	at := store.Location{Dir: t.TempDir(), URL: pgtest.URL(t)}
	l := startLoad(newCluster(t, product, at, at.URL, 3), everyTool...)
	db := l.sql()
	for _, moment := range []struct{ doing, table string }{
		{"appending a record", "records"},
		{"holding a budget's lock", "charges"},
		{"in an approval's transaction", "asks"},
		{"sealing", "seals"},
	} {
		r, start := l.freezeWriterOf(moment.table), time.Now()
		l.awaitService()
		l.awaitSeal(db)
		calls := l.since(start)
		decided := slices.DeleteFunc(slices.Clone(calls), func(c call) bool { return !c.decided() })
		t.Logf("with %s frozen %s, the others decided %d of %d calls", r.name, moment.doing, len(decided), len(calls))
		r.thaw()
		l.awaitService()
	}
	l.check()
}

// Transactions that a frozen replica has in line for a lock must not each hold it for a time in turn.
func TestFrozenReplicaHoldsALockOnlyOnce(t *testing.T) {
	t.Parallel()
	at := store.Location{Dir: t.TempDir(), URL: pgtest.URL(t)}
	l := startLoad(newCluster(t, product, at, at.URL, 1), "spend")
	gate, db := l.sql(), l.sql()
	const locks = ` FROM pg_locks JOIN pg_stat_activity USING (pid)
		WHERE datname = current_database() AND locktype = 'advisory'`

	storetest.Exec(t, gate, `BEGIN; LOCK TABLE charges IN SHARE MODE`)
	await(t, "a line for the budget", func() bool {
		return len(storetest.Column(t, db, `SELECT pid`+locks+` AND NOT granted`)) > 1
	})
	l.replicas[0].freeze()
	storetest.Exec(t, gate, `COMMIT`)

	holders := map[string]bool{}
	await(t, "the locks to be free", func() bool {
		const holdsBoth = `SELECT pid` + locks + ` AND granted GROUP BY pid HAVING count(*) = 2`
		for _, pid := range storetest.Column(t, db, holdsBoth) {
			holders[pid] = true // of both the locks that a spend takes
		}
		return storetest.Column(t, db, `SELECT pid`+locks) == nil
	})
	if len(holders) > 1 {
		t.Errorf("%d transactions of the frozen replica held the budget in turn", len(holders))
	}
	l.replicas[0].thaw()
	l.check()
}

// freezeWriterOf locks a table, and freezes a replica that comes to write to it. The write then goes ahead, and
// its transaction is left open.
func (c *cluster) freezeWriterOf(table string) *replica {
	gate, watch := c.sql(), c.sql()
	storetest.Exec(c.t, gate, `BEGIN; LOCK TABLE `+table+` IN SHARE MODE`)
	defer storetest.Exec(c.t, gate, `COMMIT`)
	var waiting []string
	await(c.t, "a write to "+table, func() bool {
		waiting = storetest.Column(c.t, watch, `
			SELECT application_name FROM pg_locks JOIN pg_stat_activity USING (pid)
			WHERE datname = current_database() AND relation = $1::text::regclass AND NOT granted`, table)
		return waiting != nil
	})
	r := c.replicas[slices.IndexFunc(c.replicas, func(r *replica) bool { return r.name == waiting[0] })]
	r.freeze()
	return r
}
