//go:build unix

package faulttest

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/pkg/acs"
)

func TestPostgresStopsAndCrashes(t *testing.T) {
	t.Parallel()
	database := pgtest.NewServer(t)
	at := store.Location{Dir: t.TempDir(), URL: database.URL}
	l := startLoad(newCluster(t, product, at, at.URL, 2), everyTool...)
	for _, end := range []func(){database.Stop, database.Crash, database.Crash} {
		end()
		l.awaitOutage()
		database.Start(t)
		l.awaitService()
	}
	l.check()
}

// loadViaProxy starts a load on replicas that reach Postgres through a proxy.
func loadViaProxy(t *testing.T, replicas int) (*load, *proxy) {
	at := store.Location{Dir: t.TempDir(), URL: pgtest.NewServer(t).URL}
	p := newProxy(t, at.URL)
	return startLoad(newCluster(t, product, at, p.url, replicas), everyTool...), p
}

// breakCall sends a call that the policy allows, and breaks the connection that carries its record. It reports false if
// a busy machine kept the call from getting that far.
func (p *proxy) breakCall(l *load, tool string, how breakage) (c call, broken bool) {
	c = l.newCall(tool)
	c.subject = c.id // an account or an order of its own
	p.trap.Store(&trap{c.id, how})
	c = l.send(l.replicas[0], c)
	return c, p.trap.Swap(nil) == nil
}

func TestConnectionIsCutAtTheCommit(t *testing.T) {
	t.Parallel()
	l, p := loadViaProxy(t, 1)
	for _, test := range []struct {
		tool string
		how  breakage
		want acs.Decision
	}{
		{"note", cutBeforeCommit, acs.Allow}, // it is sent again
		{"note", cutAfterCommit, acs.Allow},
		{"spend", cutBeforeCommit, acs.Deny},
		{"spend", cutAfterCommit, acs.Allow},
		{"pay", cutBeforeCommit, acs.Deny},
		{"pay", cutAfterCommit, acs.Allow},
	} {
		var c call
		await(t, "a cut before the deadline", func() (broken bool) {
			c, broken = p.breakCall(l, test.tool, test.how)
			return broken && c.took < guardian.Deadline
		})
		_, stored := byRequest(l.receipts(l.sql()))[c.id]
		if c.result.Decision != test.want || stored != c.decided() {
			t.Errorf("%+v: got %s %v, and stored is %v", test, c.result.Decision, c.result.ReasonCodes, stored)
		}
		if test.tool == "pay" {
			var again call
			await(t, "a decision", func() bool {
				again = l.newCall("pay")
				again.subject = c.subject
				again = l.send(l.replicas[0], again)
				return again.decided()
			})
			if got := again.result; slices.Contains(got.ReasonCodes, "idempotency_duplicate") != stored {
				t.Errorf("%+v: the same order again got %s %v", test, got.Decision, got.ReasonCodes)
			}
		}
	}
	l.check()
}

// Postgres times out a client that falls silent between statements, but not within one.
func TestConnectionStallsInAStatement(t *testing.T) {
	t.Parallel()
	l, p := loadViaProxy(t, 2)
	for _, tool := range []string{"spend", "note"} {
		await(t, "a stall", func() bool {
			_, broken := p.breakCall(l, tool, stallMidStatement)
			return broken
		})
		l.awaitService()
	}
	l.check()
}

// What was held up arrives when the partition ends, long after it was denied.
func TestNetworkPartition(t *testing.T) {
	t.Parallel()
	l, p := loadViaProxy(t, 2)
	p.partition.Lock()
	heal := sync.OnceFunc(p.partition.Unlock)
	defer heal()
	l.awaitOutage()
	heal()
	l.check()
}

// The old primary vanishes with no word to its clients, and its address leads to a new one.
func TestSilentFailover(t *testing.T) {
	t.Parallel()
	l, p := loadViaProxy(t, 2)
	start := time.Now()
	reset := p.abandon()
	l.awaitService()
	t.Logf("service resumed after %v", time.Since(start).Round(time.Second))
	reset() // or a seal that was under way would wait out its minute
	l.check()
}
