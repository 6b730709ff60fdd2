//go:build unix

package guardian_test

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// counting allows a call only if it knows how many were allowed before it.
var counting = rules(`
  - {id: miscounted, tools: [count], when: args.before != session.calls.allowed, decision: deny}`)

func TestReplicasAndRestartsShareOneHistory(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		a, b := guardiantest.Start(t, at, counting), guardiantest.Start(t, at, counting)
		onA := a.Session()
		onB := onA.Via(b.Raw)
		onB.Call("read", "{}").WantRefusal(acs.CodeCapabilityNotNegotiated, "") // must not be cached

		first := onA.Open().CallEnvelope("count", `{"before": 0}`)
		onA.Send(first).Want(acs.Allow)
		onB.Call("count", `{"before": 1}`).Want(acs.Allow)
		onA.Call("count", `{"before": 2}`).Want(acs.Allow)
		onB.Step(acs.SessionEnd, `{"reason": "completed"}`).Want(acs.Allow)
		onA.Call("read", "{}").Want(acs.Deny, "session_ended")
		onA.Open()

		restarted := onA.Via(guardiantest.Start(t, at, counting).Raw)
		for _, s := range []*guardiantest.Session{onA, onB, restarted} {
			s.Send(first).WantRefusal(acs.CodeReplayDetected, "")
		}
		onB.Call("count", `{"before": 3}`).Want(acs.Allow)
		restarted.Call("count", `{"before": 4}`).Want(acs.Allow)
		a.Verify()
	})
}

func TestConcurrentCopiesGetOneDecision(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		replicas := []*guardiantest.Guardian{guardiantest.Start(t, at, counting), guardiantest.Start(t, at, counting)}
		s := replicas[0].Open()
		envelope := s.CallEnvelope("read", "{}")
		var decided atomic.Int32
		var copies sync.WaitGroup
		for i := range 16 {
			copies.Go(func() {
				if a := s.Via(replicas[i%2].Raw).Send(envelope); a.Decision == acs.Allow {
					decided.Add(1)
				} else {
					a.WantRefusal(acs.CodeReplayDetected, "")
				}
			})
		}
		copies.Wait()
		equal(t, "decisions", decided.Load(), 1)
	})
}

func TestEvictedSessionIsReadAgain(t *testing.T) {
	g := start(t, counting, func(c *guardian.Config) { c.CacheBytes = 1 })
	s := g.Open()
	mcpCall(s, "1", "read").Want(acs.Allow)
	s.Call("count", `{"before": 1}`).Want(acs.Allow)
	mcpReply(s, "1", "done").Want(acs.Allow)
}

func TestLongSessionIsLoadedFromItsSnapshot(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		at.Scratch = true
		g := guardiantest.Start(t, at, counting)
		s := g.Open()
		mcpCall(s, "1", "read").Want(acs.Allow)
		for range 1010 {
			s.Call("read", "{}").Want(acs.Allow)
		}
		db := storetest.Tamper(t, at)
		for deadline := time.Now().Add(time.Minute); len(storetest.Column(t, db, `SELECT seq FROM snapshots`)) == 0; time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("no snapshot was saved")
			}
		}
		restart := func() *guardiantest.Session { return s.Via(guardiantest.Start(t, at, counting).Raw) }

		// With an early record unreadable, only the snapshot can give the count.
		storetest.Exec(t, db, `UPDATE records SET session_id = 'aside' WHERE seq = 5`)
		restart().Call("count", `{"before": 1011}`).Want(acs.Allow)
		mcpReply(restart(), "1", "done").Want(acs.Allow)

		storetest.Exec(t, db, `UPDATE records SET session_id = $1 WHERE seq = 5`, s.ID)
		storetest.Exec(t, db, `UPDATE snapshots SET state = $1`, []byte("damaged"))
		restart().Call("count", `{"before": 1012}`).Want(acs.Allow)

		storetest.Exec(t, db, `DELETE FROM records WHERE seq > 4`)
		restart().Call("count", `{"before": 3}`).Want(acs.Allow)
		g.Verify()
	})
}

func TestWhatANewerReplicaStoredIsNotHalfUnderstood(t *testing.T) {
	t.Parallel()
	at := guardiantest.SQLite(t)
	g := guardiantest.Start(t, at, counting)
	s := g.Open()
	s.Call("read", "{}").Want(acs.Allow)
	restart := func() *guardiantest.Session { return s.Via(guardiantest.Start(t, at, counting).Raw) }
	head := func() (h auditchain.Head) {
		for _, r := range g.Records(s) {
			h = h.Advance(r)
		}
		h.SessionID = s.ID
		return h
	}

	snapshot, _ := acs.Marshal(map[string]any{"head": head(), "novelty": 1})
	if err := g.Store.SaveSnapshot(t.Context(), head(), snapshot.Bytes()); err != nil {
		t.Fatal(err)
	}
	restart().Call("count", `{"before": 1}`).Want(acs.Allow)

	for _, change := range []string{
		`{"novelty":1}`, `{"standing":{"lineage":{"novelty":1}}}`, `{"standing":{"sightings":[{"novelty":1}]}}`, `{"inventory":{"novelty":1}}`,
	} {
		s = g.Open()
		record, _ := head().Append(auditchain.Receipt{Kind: auditchain.KindStep}, auditchain.Parts{Change: []byte(change)})
		if err := g.Store.Append(t.Context(), record); err != nil {
			t.Fatal(err)
		}
		s.Call("read", "{}").Want(acs.Deny, "not_recorded")
	}
}

func TestStoreRestoredToAnEarlierStateIsFollowed(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		g, db := guardiantest.Start(t, at, counting), storetest.Tamper(t, at)
		s := g.Open()
		s.Call("read", "{}").Want(acs.Allow)
		s.Call("read", "{}").Want(acs.Allow)
		storetest.Exec(t, db, `DELETE FROM records WHERE seq > 2`)
		s.Call("count", `{"before": 1}`).Want(acs.Allow)

		// Another replica has filled the lost place with another record.
		storetest.Exec(t, db, `DELETE FROM records WHERE seq > 2`)
		s.Via(guardiantest.Start(t, at, counting).Raw).Step(acs.TurnEnd, turnEnd).Want(acs.Allow)
		s.Call("count", `{"before": 1}`).Want(acs.Allow)
		g.Verify()

		storetest.Exec(t, db, `DELETE FROM records`)
		s.Call("read", "{}").WantRefusal(acs.CodeCapabilityNotNegotiated, "handshake_required")
	})
}

func TestReplicaWithAnotherDigestKeyDoesNotStart(t *testing.T) {
	var config guardian.Config
	start(t, counting, func(c *guardian.Config) { config = *c })
	config.DigestKey = []byte("another")
	if _, err := guardian.New(t.Context(), config); err == nil || !strings.Contains(err.Error(), "data-dir") {
		t.Errorf("got %v", err)
	}
}
