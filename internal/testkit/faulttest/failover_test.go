//go:build unix

package faulttest

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
)

// A pair is a story on a primary with a streaming standby, and on two replicas that have
// a data folder each.
type pair struct {
	*story
	primary, standby *pgtest.Server
}

func startPair(t *testing.T, parameters string) pair {
	primary := pgtest.NewServer(t)
	standby := primary.Standby(t)
	both := strings.Replace(primary.URL, primary.Address(), primary.Address()+","+standby.Address(), 1) + parameters
	s := startStory(newCluster(t, product, store.Location{Dir: t.TempDir(), URL: both}, both, 1))
	s.addReplica(s.copyFolder(), both)
	return pair{s, primary, standby}
}

const readWrite = "&target_session_attrs=read-write"

func TestFailoverToAStandbyThatWasBehindHalts(t *testing.T) {
	t.Parallel()
	useApproval := func(p pair) { p.want(p.replicas[0], "refund", acs.Allow) }
	for name, test := range map[string]struct {
		last    func(pair)
		restart bool
	}{
		"an approval is used":        {last: useApproval},
		"and Guardian is killed too": {last: useApproval, restart: true},
		"a token is revoked":         {last: func(p pair) { p.run("tokens", "revoke", "ann") }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := startPair(t, readWrite)
			p.standby.CatchUp(t, p.primary)
			p.standby.Stop()
			test.last(p)
			p.primary.Crash()
			if test.restart {
				p.killAll()
			}
			p.standby.Start(t)
			p.standby.Promote(t)
			if test.restart {
				p.startAll()
			}
			p.wantLoss()
		})
	}
}

func TestFailoverToAStandbyThatLackedNothingIsServed(t *testing.T) {
	t.Parallel()
	p := startPair(t, readWrite)
	p.want(p.replicas[0], "refund", acs.Allow)
	p.standby.CatchUp(t, p.primary)
	p.primary.Crash()
	p.standby.Promote(t)
	p.want(p.replicas[1], "refund", acs.Ask)
	p.wantServed()
	p.killAll()
	p.startAll()
	p.wantServed()
}

func TestPrimaryTurnsReadOnly(t *testing.T) {
	t.Parallel()
	for _, parameters := range []string{readWrite, ""} {
		t.Run(parameters, func(t *testing.T) {
			t.Parallel()
			p := startPair(t, parameters)
			p.wantServed()
			pgtest.Exec(t, p.primary.URL, `ALTER SYSTEM SET default_transaction_read_only = on`)
			pgtest.Exec(t, p.primary.URL, `SELECT pg_reload_conf()`)
			// Service alone would prove little: a replica that kept its old connections would
			// resume too, as soon as it happened to open one more.
			old := storetest.SQL(t, store.Location{URL: p.primary.URL})
			const connections = `SELECT pid FROM pg_stat_activity WHERE application_name LIKE 'guardian-%'`
			await(t, "the replicas to leave the read-only primary", func() bool {
				ready := slices.ContainsFunc(p.replicas, (*replica).ready)
				return !ready && storetest.Column(t, old, connections) == nil
			})
			p.standby.CatchUp(t, p.primary)
			p.standby.Promote(t)
			p.want(p.replicas[0], "refund", acs.Allow)
			p.want(p.replicas[1], "refund", acs.Ask)
			p.wantServed()
		})
	}
}

// Synchronous replication loses no commit that was answered, whatever was under way.
func TestSynchronousFailoverUnderLoad(t *testing.T) {
	t.Parallel()
	primary := pgtest.NewServer(t)
	standby := primary.Standby(t)
	pgtest.Exec(t, primary.URL, `ALTER SYSTEM SET synchronous_standby_names = '*'`)
	pgtest.Exec(t, primary.URL, `SELECT pg_reload_conf()`)
	both := strings.Replace(primary.URL, primary.Address(), primary.Address()+","+standby.Address(), 1) + readWrite
	l := startLoad(newCluster(t, product, store.Location{Dir: t.TempDir(), URL: both}, both, 2), everyTool...)
	primary.Crash()
	standby.Promote(t)
	l.check()
}

// The first host of the URL accepts connections and then says nothing, as if its machine were gone.
func TestFirstHostFallsSilent(t *testing.T) {
	t.Parallel()
	server := pgtest.NewServer(t)
	p := newProxy(t, server.URL)
	both := strings.Replace(p.url, "/postgres?", ","+server.Address()+"/postgres?connect_timeout=120&", 1)
	s := startStory(newCluster(t, product, store.Location{Dir: t.TempDir(), URL: server.URL}, both, 1))
	p.partition.Lock()
	defer p.partition.Unlock()
	start := time.Now()
	s.want(s.replicas[0], "refund", acs.Allow)
	s.want(s.replicas[0], "pay", acs.Allow)
	t.Logf("service resumed after %v", time.Since(start).Round(time.Second))
}
