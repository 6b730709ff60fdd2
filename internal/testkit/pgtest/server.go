//go:build unix

package pgtest

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
)

// A Server is a private PostgreSQL on loopback, with fsync on.
type Server struct {
	URL string

	bin, dir string
	port     int
	owner    *syscall.Credential // owner is nil for the current user.
	process  *os.Process
	exited   chan struct{}
}

// NewServer starts a server for t alone, which may stop or crash it.
func NewServer(t testing.TB) *Server {
	t.Helper()
	s := start(t)
	t.Cleanup(s.remove)
	return s
}

func start(t testing.TB) *Server {
	t.Helper()
	s := &Server{bin: binaries(), port: freePort(t)}
	if s.bin == "" {
		t.Skip("skipped: PostgreSQL is not installed; install it, or set GUARDIAN_TEST_DATABASE_URL")
	}
	password := rand.Text()
	s.URL = fmt.Sprintf("postgres://guardian:%s@127.0.0.1:%d/postgres?sslmode=disable", password, s.port)
	if err := s.initdb(password); err != nil {
		s.remove()
		t.Fatal(err)
	}
	s.Start(t)
	return s
}

// binaries returns the folder of the server's programs, or "".
func binaries() string {
	if path, err := exec.LookPath("initdb"); err == nil {
		target, _ := filepath.EvalSymlinks(path) // the other programs may have no links
		return filepath.Dir(cmp.Or(target, path))
	}
	patterns := []string{"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/opt/homebrew/opt/postgresql*/bin"}
	for _, pattern := range patterns {
		if found, _ := filepath.Glob(pattern + "/initdb"); len(found) > 0 {
			return filepath.Dir(slices.Max(found))
		}
	}
	return ""
}

func freePort(t testing.TB) int {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return l.Addr().(*net.TCPAddr).Port
}

func (s *Server) initdb(password string) (err error) {
	if s.dir, err = os.MkdirTemp("", "guardian-pg-"); err != nil {
		return err
	}
	passwordFile := filepath.Join(s.dir, "password")
	if err := os.WriteFile(passwordFile, []byte(password), 0o600); err != nil {
		return err
	}
	if os.Geteuid() == 0 {
		if err := s.disown(s.dir, passwordFile); err != nil {
			return fmt.Errorf("PostgreSQL does not run as root, and cannot run as nobody: %w", err)
		}
	}
	out, err := s.command("initdb", "-U", "guardian", "--pwfile", passwordFile, "-A", "scram-sha-256",
		"-E", "UTF8", "--no-locale", "--no-sync").CombinedOutput()
	if err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	return nil
}

// disown hands the server and its files to an unprivileged user.
func (s *Server) disown(paths ...string) error {
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	s.owner = new(syscall.Credential)
	if _, err := fmt.Sscan(nobody.Uid+" "+nobody.Gid, &s.owner.Uid, &s.owner.Gid); err != nil {
		return err
	}
	for _, path := range paths {
		if err := os.Chown(path, int(s.owner.Uid), int(s.owner.Gid)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, program), "-D", filepath.Join(s.dir, "data"))
	cmd.Args = append(cmd.Args, args...)
	cmd.Dir = s.dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner}
	return cmd
}

// Start starts a server that was stopped, and waits until it answers.
func (s *Server) Start(t testing.TB) {
	t.Helper()
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd := s.command("postgres", "-h", "127.0.0.1", "-p", strconv.Itoa(s.port), "-k", "", "-N", "300")
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // a crash is one of the ways in which it is meant to end
		close(exited)
	}()

	if err := awaitServer(s.URL); err != nil {
		s.Crash()
		output, _ := os.ReadFile(log.Name())
		t.Fatalf("PostgreSQL did not start: %v\n%s", err, output)
	}
}

// Stop shuts the server down in good order.
func (s *Server) Stop() { s.end(syscall.SIGINT) }

// Crash ends the server without a checkpoint, so that it must recover.
func (s *Server) Crash() { s.end(syscall.SIGQUIT) }

func (s *Server) end(signal os.Signal) {
	if s.process != nil {
		_ = s.process.Signal(signal) // fails only if it has ended already
		<-s.exited
	}
}

func (s *Server) remove() {
	s.Crash()
	_ = os.RemoveAll(s.dir)
}
