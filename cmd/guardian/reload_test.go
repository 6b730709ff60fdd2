//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
)

// A policy that is still valid without its tail.
const (
	policyHead = "policy: p\ndefault: allow\nrules:\n  - {id: first, tools: [a], decision: deny}\n"
	policyTail = "  - {id: last, tools: [wipe], decision: deny}\n"
)

// serveWhole starts a Guardian on the whole of that policy, and returns the file's path.
func serveWhole(t *testing.T) (*process, string) {
	t.Parallel()
	m := newMachine(t, guardiantest.SQLite(t))
	path := filepath.Join(m.home, "p.yaml")
	if err := os.WriteFile(path, []byte(policyHead+policyTail), 0o600); err != nil {
		t.Fatal(err)
	}
	return m.serve("--policy", path), path
}

func TestAPolicyThatIsOpenForWritingIsNotLoaded(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells whether a file has a writer")
	}
	p, path := serveWhole(t)
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprint(file, policyHead)
	if err := p.cmd.Process.Signal(syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	time.Sleep(3 * time.Second) // longer than a closed file is left alone
	p.session().Open().Call("wipe", `{}`).Want(acs.Deny, "last")

	fmt.Fprint(file, policyTail, "# done\n")
	if err := file.Close(); err != nil {
		t.Fatal(err)
	}
	if p.await("policy reloaded"); strings.Contains(p.log.String(), "WARN") {
		t.Errorf("a harmless edit gave a warning:\n%s", &p.log)
	}
}

func TestAPolicyThatLacksItsEndWaitsAndIsThenReported(t *testing.T) {
	p, path := serveWhole(t)
	written := time.Now()
	if err := os.WriteFile(path, []byte(policyHead), 0o600); err != nil {
		t.Fatal(err)
	}
	entry := p.await("the policy removes rules")
	if entry["level"] != "WARN" || fmt.Sprint(entry["removed"]) != "[p/last]" {
		t.Errorf("the removal was logged as %v", entry)
	}
	if waited := time.Since(written); waited < 2*time.Second {
		t.Errorf("the rest of the file was awaited for only %v", waited)
	}
	p.await("policy reloaded")
	p.session().Open().Call("wipe", `{}`).Want(acs.Allow)
}

func TestSIGHUPSaysThatAClosedPolicyIsFinished(t *testing.T) {
	p, path := serveWhole(t)
	// The policy is rewritten too often to count as finished by itself.
	for i := 0; !strings.Contains(p.log.String(), "policy reloaded"); i++ {
		if i == 30 {
			t.Fatal("the policy was not reloaded")
		}
		if err := os.WriteFile(path, fmt.Append(nil, policyHead, "# ", i), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := p.cmd.Process.Signal(syscall.SIGHUP); err != nil {
			t.Fatal(err)
		}
		time.Sleep(500 * time.Millisecond)
	}
	p.session().Open().Call("wipe", `{}`).Want(acs.Allow)
}

func TestTheUsersFolderIsPickedUpWhenItIsMade(t *testing.T) {
	t.Parallel()
	m := newMachine(t, guardiantest.SQLite(t))
	m.env = append(m.env, "XDG_CONFIG_HOME="+m.home)
	p := m.serve()
	p.session().Open().Call("wipe", `{}`).Want(acs.Allow)

	folder := filepath.Join(m.home, "guardian", "policy")
	if err := os.MkdirAll(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	text := "policy: p\nrules:\n" + policyTail
	if err := os.WriteFile(filepath.Join(folder, "p.yaml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	p.await("policy reloaded")
	s := p.session().Open()
	s.Call("wipe", `{}`).Want(acs.Deny, "last")
	s.Call("Bash", `{"command": "rm -rf /"}`).Want(acs.Deny)
	s.Call("Bash", `{"command": "ls"}`).Want(acs.Allow)
}
