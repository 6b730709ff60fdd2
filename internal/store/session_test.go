//go:build unix

package store_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/migrations"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// recordOf returns the record after head for a letter: h is a hello, s a step, u a step
// with a user, e the end, and x a sessionEnd that was denied and so ended nothing.
func recordOf(t *testing.T, head auditchain.Head, letter rune) auditchain.Record {
	t.Helper()
	receipt := auditchain.Receipt{Kind: auditchain.KindStep, Time: time.Now(), AgentID: "agent"}
	receipt.KeyID = fmt.Sprint("key", head.Seq+1)
	parts := auditchain.Parts{Entry: []byte(`{}`), Change: []byte(`{}`)}
	switch letter {
	case 'h':
		receipt.Kind, parts.Entry = auditchain.KindHello, nil
	case 'u':
		parts.User = []byte(`{"user_id":"ann"}`)
	case 'e':
		receipt.Hook, parts.Change = acs.SessionEnd, []byte(`{"end":true}`)
	case 'x':
		receipt.Hook = acs.SessionEnd
	}
	r, err := head.Append(receipt, parts)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// history returns the records of a session whose id is the letters of its records.
func history(t *testing.T, letters string) (records []auditchain.Record) {
	head := auditchain.Head{SessionID: letters}
	for _, letter := range letters {
		records = append(records, recordOf(t, head, letter))
		head = head.Advance(records[len(records)-1])
	}
	return records
}

// listed follows a list of sessions to its end, and calls between after each page.
func listed(t *testing.T, s *store.Store, f store.SessionFilter, limit int, between func()) (ids []string) {
	t.Helper()
	for page := (store.Page{Limit: limit}); ; between() {
		list, err := s.Browser.Sessions(t.Context(), f, page)
		if err != nil {
			t.Fatal(err)
		}
		for _, session := range list.Sessions {
			ids = append(ids, session.ID)
		}
		if list.Next == "" {
			return ids
		}
		page.After = list.Next
	}
}

var histories = []string{"h", "hss", "hse", "hes", "hesh", "hehe", "hx", "hex", "e", "\x01stream"}

func wantIndexOfHistories(t *testing.T, s *store.Store, at store.Location) {
	t.Helper()
	for state, want := range map[string]string{"open": "hx hesh hss h", "ended": "e hex hehe hes hse"} {
		if got := strings.Join(listed(t, s, store.SessionFilter{State: state}, 2, func() {}), " "); got != want {
			t.Errorf("the sessions that are %s: got %q, want %q", state, got, want)
		}
	}
	owners := storetest.Column(t, storetest.SQL(t, at), `SELECT key_id || agent_id FROM session_index`)
	if !slices.Equal(owners, slices.Repeat([]string{"key1agent"}, len(histories)-1)) {
		t.Errorf("each session must have its first key and agent: %q", owners)
	}
}

func TestTheSessionIndexFollowsTheRecords(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		s := storetest.Create(t, at)
		add := func(letters string) (records []auditchain.Record) {
			records = history(t, letters)
			for _, r := range records {
				if err := s.Append(t.Context(), r); err != nil {
					t.Fatal(err)
				}
			}
			return records
		}
		for _, letters := range histories {
			add(letters)
		}
		wantIndexOfHistories(t, s, at)

		user := auditchain.Sum(add("hsusuu")[2].User)
		got := storetest.Column(t, storetest.SQL(t, at), `
			SELECT user_digest || ' ' || seq FROM session_index s JOIN records r ON r.id = recent_id
			WHERE s.session_id = 'hsusuu'`)
		if want := user.String() + " 3"; !slices.Equal(got, []string{want}) {
			t.Errorf("only the first step with a user may write the row: got %q, want %q", got, want)
		}
	})
}

func TestTheMigrationIndexesTheSessionsOfVersion1(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		db, dialect := storetest.SQL(t, at), "sqlite"
		if at.URL != "" {
			dialect = "postgres"
		}
		schema, err := migrations.Files().ReadFile(dialect + "/0001_schema.sql")
		if err != nil {
			t.Fatal(err)
		}
		storetest.Exec(t, db, string(schema)+`INSERT INTO migrations (version) VALUES (1)`)
		for _, letters := range histories {
			for _, r := range history(t, letters) {
				storetest.Exec(t, db, `
					INSERT INTO records (session_id, seq, recorded_at, hash, receipt, entry, change)
					VALUES ($1, $2, '2026-01-01T00:00:00.000000Z', $3, $4, $5, $6)`,
					r.SessionID, r.Seq, r.Hash.Bytes(), r.Receipt, r.Entry, r.Change)
			}
		}
		wantIndexOfHistories(t, storetest.Create(t, at), at)
	})
}

// The IDs have gaps, so that 2,000 records span many times the lag of the index.
func TestSessionsAreListedByTheirLastRecordWhileTheyGoOn(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		at.Scratch = true
		s, db := storetest.Create(t, at), storetest.SQL(t, at)
		insert := `INSERT INTO records (id, session_id, seq, recorded_at, hash, receipt, entry, format)
			VALUES ($1, $2, $3, '2026-01-01T00:00:00.000000Z', '', '{}', '{}', 2)`
		if at.URL != "" {
			insert = strings.NewReplacer(", format)", ") OVERRIDING SYSTEM VALUE", ", 2)", ")").Replace(insert)
		}
		random, seqs, id := rand.New(rand.NewPCG(1, 2)), map[string]int{}, 0
		var order []string // the latest first
		add := func(n int) {
			storetest.Exec(t, db, `BEGIN`)
			for range n {
				session := fmt.Sprint(id/60 + random.IntN(100))
				id, seqs[session] = id+1+random.IntN(60), seqs[session]+1
				storetest.Exec(t, db, insert, id, session, seqs[session])
				order = slices.Insert(slices.DeleteFunc(order, func(s string) bool { return s == session }), 0, session)
			}
			storetest.Exec(t, db, `COMMIT`)
		}
		add(2000)
		want := slices.Clone(order)
		got := listed(t, s, store.SessionFilter{}, 1000, func() { add(1) })
		if !slices.Equal(got, want) {
			t.Errorf("in long pages: got %v, want %v", got, want)
		}
		want = slices.Clone(order)
		got = listed(t, s, store.SessionFilter{}, 150, func() { add(40) })
		if !slices.Equal(got, want) {
			t.Errorf("in short pages: got %v, want %v", got, want)
		}
	})
}

func TestABusySessionDoesNotHideTheOthers(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		s := storetest.Create(t, at)
		grow(t, s, auditchain.Head{SessionID: "quiet"}, 1)
		grow(t, s, auditchain.Head{SessionID: "busy"}, 1)
		columns := "recorded_at, hash, receipt, entry"
		if at.URL == "" {
			columns += ", format"
		}
		storetest.Exec(t, storetest.SQL(t, at), `
			WITH RECURSIVE copies (i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM copies WHERE i < 21000)
			INSERT INTO records (session_id, seq, `+columns+`)
			SELECT session_id, i, `+columns+` FROM copies, records WHERE session_id = 'busy'`)
		list, err := s.Browser.Sessions(t.Context(), store.SessionFilter{}, store.Page{Limit: 10})
		if err != nil || len(list.Sessions) != 2 || list.Next != "" {
			t.Errorf("got %+v, %v", list, err)
		}
	})
}
