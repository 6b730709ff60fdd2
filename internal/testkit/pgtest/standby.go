//go:build unix

package pgtest

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// Standby starts a server that streams from s, for t alone.
func (s *Server) Standby(t testing.TB) *Server {
	t.Helper()
	standby := &Server{bin: s.bin, port: freePort(t)}
	standby.URL = strings.Replace(s.URL, s.Address(), standby.Address(), 1)
	var err error
	if standby.dir, err = os.MkdirTemp("", "guardian-pg-"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(standby.remove)
	if s.owner != nil {
		if err := standby.disown(standby.dir); err != nil {
			t.Fatal(err)
		}
	}
	backup := standby.command("pg_basebackup", "--dbname", s.URL, "--write-recovery-conf",
		"--checkpoint=fast", "--no-sync")
	if out, err := backup.CombinedOutput(); err != nil {
		t.Fatalf("pg_basebackup: %v\n%s", err, out)
	}
	standby.Start(t)
	return standby
}

// Address returns the server's host and port.
func (s *Server) Address() string { return fmt.Sprint("127.0.0.1:", s.port) }

// CatchUp waits until the standby s has all that its primary has now.
func (s *Server) CatchUp(t testing.TB, primary *Server) {
	t.Helper()
	position := primary.ask(t, `SELECT pg_current_wal_flush_lsn()::text`)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if s.ask(t, `SELECT (pg_last_wal_replay_lsn() >= $1::text::pg_lsn)::text`, position) == "true" {
			return
		}
	}
	t.Fatal("the standby did not catch up")
}

// Promote makes a standby a primary.
func (s *Server) Promote(t testing.TB) {
	t.Helper()
	if s.ask(t, `SELECT pg_promote()::text`) != "true" {
		t.Fatal("the standby was not promoted")
	}
}

// ask returns the one value of a query.
func (s *Server) ask(t testing.TB, query string, args ...any) (value string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), s.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(context.Background())
	if err := conn.QueryRow(t.Context(), query, args...).Scan(&value); err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return value
}

// Path returns a value for PATH under which the server's own pg_dump and psql come first.
func Path() string { return binaries() + string(os.PathListSeparator) + os.Getenv("PATH") }
