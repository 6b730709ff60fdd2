package store_test

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/auditchain"
)

func TestCommitsSurviveACrashWhateverTheDefault(t *testing.T) {
	t.Parallel()
	server := pgtest.NewServer(t)
	pgtest.Exec(t, server.URL, `ALTER SYSTEM SET wal_writer_delay = '10s'`)
	pgtest.Exec(t, server.URL, `ALTER SYSTEM SET synchronous_commit = off`)
	server.Stop()
	server.Start(t)
	s := storetest.Create(t, store.Location{URL: server.URL})
	crash := func() {
		server.Crash()
		if err := s.Ready(t.Context()); err == nil {
			t.Error("ready with no database")
		}
		server.Start(t)
	}
	head := grow(t, s, auditchain.Head{SessionID: "s"}, 3)
	crash()
	head = grow(t, s, head, 1)

	next := step(t, head, auditchain.Receipt{})
	if in, err := s.InsertTogether(t.Context(), next, step(t, auditchain.Head{SessionID: "t"}, auditchain.Receipt{})); len(in) != 2 || err != nil {
		t.Fatalf("%q went in, %v", in, err)
	}
	crash()
	grow(t, s, head.Advance(next), 1)
}

func TestAPreparedStatementThatHasGoneIsDoneWithout(t *testing.T) {
	t.Parallel()
	at := store.Location{URL: pgtest.URL(t)}
	s := storetest.Create(t, at)
	// What a pooler would do that passes for the server itself.
	storetest.Exec(t, storetest.SQL(t, at), `
		CREATE TABLE forgotten AS SELECT name FROM pg_prepared_statements LIMIT 0;
		CREATE FUNCTION forget() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			INSERT INTO guardian.forgotten SELECT name FROM pg_prepared_statements;
			DEALLOCATE ALL;
			RETURN NULL;
		END $$;
		CREATE TRIGGER forget AFTER INSERT ON records EXECUTE FUNCTION forget()`)
	grow(t, s, auditchain.Head{SessionID: "s"}, 3)
	if got := storetest.Column(t, storetest.SQL(t, at), `SELECT name FROM forgotten`); len(got) != 1 {
		t.Errorf("the statements %v were prepared, want one, once", got)
	}
}

func TestSettledWaitsForAnEarlierID(t *testing.T) {
	t.Parallel()
	at := store.Location{URL: pgtest.URL(t)}
	s := storetest.Create(t, at)
	slow := storetest.SQL(t, at)
	storetest.Exec(t, slow, `BEGIN; INSERT INTO records (session_id, seq, recorded_at, hash, receipt) VALUES ('slow', 1, now(), '', '')`)
	grow(t, s, auditchain.Head{SessionID: "quick"}, 1)

	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if id, err := s.Settled(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Settled = %d, %v while record 1 is uncommitted", id, err)
	}
}

func TestUnusableDatabasesAreExplained(t *testing.T) {
	t.Parallel()
	good := pgtest.URL(t)
	latin, _ := url.Parse(good)
	latin.Path += "_latin"
	pgtest.Exec(t, good, `CREATE DATABASE `+latin.Path[1:]+` TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'`)
	defer pgtest.Exec(t, good, `DROP DATABASE `+latin.Path[1:]+` WITH (FORCE)`)
	stranger, _ := url.Parse(good)
	stranger.User = url.UserPassword("stranger", "hunter2")

	for address, want := range map[string]string{
		latin.String():                    "ENCODING 'UTF8'",
		stranger.String():                 "check database-url",
		"postgres://u:hunter2%zz@host/db": "percent-encoded",
	} {
		_, err := store.Create(t.Context(), store.Location{URL: address})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q and no password", err, want)
		}
	}
}

// pg_restore loads the rows first, then makes the indexes, and then the triggers.
func TestAStoreThatIsBeingRestoredIsNotWritten(t *testing.T) {
	t.Parallel()
	for _, missing := range []string{`INDEX records_request`, `TRIGGER sessions_are_indexed ON records`} {
		at := store.Location{Dir: t.TempDir(), URL: pgtest.URL(t)}
		running := storetest.Create(t, at)
		if err := running.Recovery.Watch(t.Context()); err != nil {
			t.Fatal(err)
		}
		storetest.Exec(t, storetest.SQL(t, at), `DROP `+missing)
		_, starting := store.Create(t.Context(), at)
		for _, err := range []error{starting, running.Check(t.Context())} {
			if err == nil || store.Halted(err) || !strings.Contains(err.Error(), "finish restoring") {
				t.Errorf("without the %s: %v", missing, err)
			}
		}
	}
}
