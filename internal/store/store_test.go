package store_test

import (
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

func TestMain(m *testing.M) {
	defer pgtest.Cleanup()
	m.Run()
}

// step returns the record of a step that follows head.
func step(t testing.TB, head auditchain.Head, receipt auditchain.Receipt) auditchain.Record {
	t.Helper()
	receipt.Kind, receipt.Time = auditchain.KindStep, time.Now()
	if receipt.RequestID == "" {
		receipt.RequestID = uuid.NewString()
	}
	r, err := head.Append(receipt, auditchain.Parts{Entry: []byte(`{"e":1}`), Change: []byte(`{"c":1}`), Payload: []byte(`{"p":"\u0000"}`)})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// grow appends n steps and returns the new head.
func grow(t testing.TB, s *store.Store, head auditchain.Head, n int) auditchain.Head {
	t.Helper()
	for range n {
		r := step(t, head, auditchain.Receipt{})
		if err := s.Append(t.Context(), r); err != nil {
			t.Errorf("appending record %d: %v", r.Seq, err)
		}
		head = head.Advance(r)
	}
	return head
}

func collect(t testing.TB, rows iter.Seq2[store.Row, error]) (all []store.Row) {
	t.Helper()
	for row, err := range rows {
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, row)
	}
	return all
}

func TestRecordsReadBackUnchanged(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		s := storetest.Create(t, at)
		head := auditchain.Head{SessionID: `it's "é" \ {a,b} NULL`}
		bare, _ := head.Append(auditchain.Receipt{Kind: auditchain.KindHello, Time: time.Now()}, auditchain.Parts{})
		full := step(t, head.Advance(bare), auditchain.Receipt{NonceDigest: auditchain.Sum([]byte("n"))})
		for _, r := range []auditchain.Record{bare, full} {
			if err := s.Append(t.Context(), r); err != nil {
				t.Fatal(err)
			}
		}
		rows := collect(t, s.Extract(t.Context(), store.Query{}))
		if len(rows) != 2 || !reflect.DeepEqual(rows[0].Record, bare) || !reflect.DeepEqual(rows[1].Record, full) {
			t.Errorf("read %+v\nwrote %+v and %+v", rows, bare, full)
		}
		if rows := collect(t, s.Since(t.Context(), head.SessionID, 2)); len(rows) != 1 || rows[0].Hash != full.Hash || rows[0].Payload != nil {
			t.Errorf("Since(2) = %+v", rows)
		}
		if found, err := s.Find(t.Context(), head.SessionID, strings.ToUpper(full.RequestID)); err != nil || found == nil || found.Seq != 2 {
			t.Errorf("Find = %+v, %v", found, err)
		}
		if found, err := s.Find(t.Context(), "other", full.RequestID); err != nil || found != nil {
			t.Errorf("Find in another session = %+v, %v", found, err)
		}
	})
}

func TestAppendNamesItsConflict(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		s := storetest.Create(t, at)
		start, nonce := auditchain.Head{SessionID: "s"}, auditchain.Sum([]byte("nonce"))
		first := step(t, start, auditchain.Receipt{NonceDigest: nonce})
		if err := s.Append(t.Context(), first); err != nil {
			t.Fatal(err)
		}
		head := start.Advance(first)
		fork := start.Advance(step(t, start, auditchain.Receipt{}))
		ahead := head.Advance(step(t, head, auditchain.Receipt{}))

		for _, tc := range []struct {
			name   string
			record auditchain.Record
			want   error
		}{
			{"the same record", first, store.ErrReplay},
			{"its request id", step(t, head, auditchain.Receipt{RequestID: first.RequestID}), store.ErrReplay},
			{"its request id in upper case", step(t, head, auditchain.Receipt{RequestID: strings.ToUpper(first.RequestID)}), store.ErrReplay},
			{"its nonce", step(t, head, auditchain.Receipt{NonceDigest: nonce}), store.ErrReplay},
			{"its place", step(t, start, auditchain.Receipt{}), store.ErrStale},
			{"another predecessor", step(t, fork, auditchain.Receipt{}), store.ErrStale},
			{"a gap", step(t, ahead, auditchain.Receipt{}), store.ErrStale},
			{"its ids in another session", step(t, auditchain.Head{SessionID: "S"}, auditchain.Receipt{RequestID: first.RequestID, NonceDigest: nonce}), nil},
			{"the next record", step(t, head, auditchain.Receipt{}), nil},
		} {
			if tc.want != nil {
				companion := step(t, auditchain.Head{SessionID: tc.name}, auditchain.Receipt{})
				if in, err := s.InsertTogether(t.Context(), tc.record, companion); err != nil || !slices.Equal(in, []string{tc.name}) {
					t.Errorf("%s, in a batch: %q went in, %v", tc.name, in, err)
				}
			}
			if err := s.Append(t.Context(), tc.record); !errors.Is(err, tc.want) {
				t.Errorf("%s: got %v, want %v", tc.name, err, tc.want)
			}
		}
	})
}

func TestRacingAppendsHaveOneWinner(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		replicas := []*store.Store{storetest.Create(t, at), storetest.Create(t, at)}
		const sessions, racers = 20, 6
		var wins atomic.Int32
		var wg sync.WaitGroup
		for i := range sessions * racers {
			r := step(t, auditchain.Head{SessionID: fmt.Sprint("s", i/racers)}, auditchain.Receipt{})
			wg.Go(func() {
				if err := replicas[i%2].Append(t.Context(), r); err == nil {
					wins.Add(1)
					grow(t, replicas[i%2], auditchain.Head{SessionID: r.SessionID}.Advance(r), 4)
				} else if !errors.Is(err, store.ErrStale) {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		if stored := len(collect(t, replicas[0].Extract(t.Context(), store.Query{}))); wins.Load() != sessions || stored != 5*sessions {
			t.Errorf("%d winners and %d records in %d sessions", wins.Load(), stored, sessions)
		}
	})
}

func TestReplicasMigrateTogether(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		if _, err := store.Open(t.Context(), at); err == nil {
			t.Error("Open accepted a store that does not exist")
		}
		var wg sync.WaitGroup
		for range 6 {
			wg.Go(func() {
				s, err := store.Create(t.Context(), at)
				if err == nil {
					err = errors.Join(s.Ready(t.Context()), s.Close())
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		if got := storetest.Column(t, storetest.SQL(t, at), `SELECT count(*) FROM records`); got[0] != "0" {
			t.Errorf("Ready stored %s records", got[0])
		}
	})
}

func TestNewerSchemaIsRefused(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		storetest.Create(t, at)
		storetest.Exec(t, storetest.SQL(t, at), `INSERT INTO migrations VALUES (999)`)
		_, createErr := store.Create(t.Context(), at)
		_, openErr := store.Open(t.Context(), at)
		for _, err := range []error{createErr, openErr} {
			if err == nil || !strings.Contains(err.Error(), "upgrade Guardian") {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestSnapshotNeedsItsRecord(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		s := storetest.Create(t, at)
		head := grow(t, s, auditchain.Head{SessionID: "s"}, 2)
		lost := head.Advance(step(t, head, auditchain.Receipt{}))
		grow(t, s, head, 1)
		for _, tc := range []struct {
			head auditchain.Head
			want string
		}{{head, "state"}, {lost, ""}} {
			if err := s.SaveSnapshot(t.Context(), tc.head, []byte("state")); err != nil {
				t.Fatal(err)
			}
			if got, err := s.Snapshot(t.Context(), "s"); string(got) != tc.want || err != nil {
				t.Errorf("at record %d: got %q, %v; want %q", tc.head.Seq, got, err, tc.want)
			}
		}
	})
}

func TestFactsAreWrittenOnce(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		s := storetest.Create(t, at)
		for _, value := range []string{"first", "second"} {
			if got, err := s.Establish(t.Context(), store.Revocation, "k", []byte(value)); string(got) != "first" || err != nil {
				t.Errorf("Establish(%s) = %q, %v", value, got, err)
			}
		}
		if got, err := s.Facts(t.Context(), store.Revocation); len(got) != 1 || got["k"] != "first" || err != nil {
			t.Errorf("Facts = %v, %v", got, err)
		}
		if got, err := s.Fact(t.Context(), store.PolicyVersion, "k"); got != nil || err != nil {
			t.Errorf("a fact of another kind = %q, %v", got, err)
		}
	})
}

func TestFollowingByIDMissesNothing(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		s := storetest.Create(t, at)
		const sessions, steps = 12, 25
		var writers sync.WaitGroup
		var done atomic.Int32
		for i := range sessions {
			writers.Go(func() {
				grow(t, s, auditchain.Head{SessionID: fmt.Sprint(i)}, steps)
				done.Add(1)
			})
		}
		var seen int
		var after int64
		for last := false; !last; {
			last = done.Load() == sessions
			through, err := s.Settled(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			seen += len(collect(t, s.Between(t.Context(), after, through, 1<<40)))
			after = through
		}
		writers.Wait()
		if seen != sessions*steps {
			t.Errorf("saw %d of %d records", seen, sessions*steps)
		}
		if n := len(collect(t, s.Between(t.Context(), 0, after, 7))); n != 7 {
			t.Errorf("the last 7 records are %d", n)
		}
	})
}

func TestDecisionsView(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		s := storetest.Create(t, at)
		head := auditchain.Head{SessionID: "s"}
		hello, _ := head.Append(auditchain.Receipt{Kind: auditchain.KindHello, Time: time.Now()}, auditchain.Parts{})
		r := step(t, head.Advance(hello), auditchain.Receipt{
			Method: "steps/toolCallRequest", AgentID: `a\u0000`, Tool: "nul\x00'; --", Decision: acs.Deny,
			ReasonCodes: []string{"c1"}, PolicyVersion: "v1",
		})
		if err := errors.Join(s.Append(t.Context(), hello), s.Append(t.Context(), r)); err != nil {
			t.Fatal(err)
		}
		db := storetest.SQL(t, at)
		codes := `reason_codes ->> 0`
		if at.URL != "" {
			codes = `reason_codes[1]`
		}
		for column, want := range map[string]string{
			"session_id": "s", "seq": "2", "request_id": r.RequestID, "method": "steps/toolCallRequest", "agent_id": `a\u0000`,
			"tool": "nul␀'; --", "decision": "deny", codes: "c1", "policy_version": "v1", "chain_hash": r.ChainHash.String(),
			"receipt_hash": r.Hash.String(), "payload": string(r.Payload),
		} {
			if got := storetest.Column(t, db, `SELECT `+column+` FROM decisions`); !slices.Equal(got, []string{want}) {
				t.Errorf("%s = %q, want %q", column, got, want)
			}
		}
		if got, _ := time.Parse(time.RFC3339, storetest.Column(t, db, `SELECT decided_at FROM decisions`)[0]); !got.Equal(r.Time) {
			t.Errorf("decided_at = %v, want %v", got, r.Time)
		}
	})
}
