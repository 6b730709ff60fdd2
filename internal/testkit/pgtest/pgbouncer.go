//go:build unix

package pgtest

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
)

// The pool is small, and wipes a connection after each transaction, so a client
// that counts on keeping anything there fails at once.
const pgBouncerSettings = `
[databases]
* = host=%s port=%d

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
default_pool_size = 4
server_reset_query_always = 1
`

// PgBouncer puts a PgBouncer in transaction mode in front of a database for as
// long as t lasts, and returns the database's URL through it.
func PgBouncer(t testing.TB, database string) string {
	t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer") // on Debian, only root has that on PATH
	}
	if err != nil {
		t.Skip("skipped: PgBouncer is not installed")
	}
	target, err := pgx.ParseConfig(database)
	if err != nil {
		t.Fatal(err)
	}
	port := freePort(t)
	quote := func(text string) string { return pgx.Identifier{text}.Sanitize() }
	cmd := unprivileged(t, exec.Command(program, "pgbouncer.ini"), map[string]string{
		"pgbouncer.ini": fmt.Sprintf(pgBouncerSettings, target.Host, target.Port, port),
		"users":         quote(target.User) + " " + quote(target.Password) + "\n",
	})
	var log bytes.Buffer
	cmd.Stderr = &log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // fails only if it has ended already
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("PgBouncer's log:\n%s", &log)
		}
	})

	user := url.UserPassword(target.User, target.Password)
	pooled := fmt.Sprintf("postgres://%s@127.0.0.1:%d/%s?sslmode=disable", user, port, target.Database)
	if err := awaitServer(pooled); err != nil {
		t.Fatalf("PgBouncer did not start: %v", err)
	}
	return pooled
}

// unprivileged sets cmd to run in a new folder with these files, and not as root.
func unprivileged(t testing.TB, cmd *exec.Cmd, files map[string]string) *exec.Cmd {
	t.Helper()
	dir, err := os.MkdirTemp("", "guardian-pgbouncer-") // only its owner can reach a t.TempDir
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	paths := []string{dir}
	for name, content := range files {
		path := filepath.Join(dir, name)
		paths = append(paths, path)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var s Server
	if os.Geteuid() == 0 {
		if err := s.disown(paths...); err != nil {
			t.Fatalf("PgBouncer does not run as root, and cannot run as nobody: %v", err)
		}
	}
	cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: s.owner}
	return cmd
}
