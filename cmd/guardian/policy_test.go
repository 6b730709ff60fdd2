//go:build unix

package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
)

func TestReloadIsWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	m := newMachine(t, guardiantest.SQLite(t))
	// Each version denies by two rules, so that a mixture or a half would show.
	version := func(name string) string {
		return fmt.Sprintf("policy: p\ndefault: allow\nrules:\n  - {id: %s1, decision: deny}\n  - {id: %[1]s2, decision: deny}\n", name)
	}
	save := func(text string) {
		path := filepath.Join(m.home, "p.yaml")
		if os.WriteFile(path+".new", []byte(text), 0o600) != nil || os.Rename(path+".new", path) != nil {
			t.Fatal("cannot save the policy")
		}
	}
	save(version("old"))
	p := m.serve("--policy", "p.yaml")

	var done atomic.Bool
	var traffic sync.WaitGroup
	defer traffic.Wait()
	defer done.Store(true)
	for range 2 {
		traffic.Go(func() {
			for s := p.session().Open(); !done.Load() && !t.Failed(); time.Sleep(2 * time.Millisecond) {
				if codes := fmt.Sprint(s.Call("t", `{}`).Want(acs.Deny).ReasonCodes); codes != "[old1 old2]" && codes != "[new1 new2]" {
					t.Errorf("decided by %s", codes)
				}
			}
		})
	}
	s := p.session().Open()
	digest := func(name string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(version(name)))) }

	// With the files as they were, only the signal can cause a reload.
	if err := p.cmd.Process.Signal(syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	p.await("policy reloaded")

	save(strings.TrimSuffix(version("new"), "sion: deny}\n"))
	if entry := p.await("policy reload failed; the last good policy stays"); entry["version"] != digest("old") || !strings.Contains(fmt.Sprint(entry["cause"]), "p.yaml:5:") {
		t.Errorf("the failure was logged as %v", entry)
	}
	s.Call("t", `{}`).Want(acs.Deny, "old1", "old2")

	save(version("new"))
	for deadline := time.Now().Add(time.Minute); !strings.Contains(p.log.String(), digest("new")) && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	if a := s.Call("t", `{}`).Want(acs.Deny, "new1", "new2"); len(a.PolicyReferences) == 0 || a.PolicyReferences[0].PolicyVersion != digest("new") {
		t.Errorf("the answer names %v", a.PolicyReferences)
	}
	for _, name := range []string{"old", "new"} {
		if got := m.run("policy", "print", digest(name)); got != version(name) {
			t.Errorf("the %s version is stored as %q", name, got)
		}
	}
}

// TestDocsExamples runs the page's commands. This holds its policies to the strict check too.
func TestPolicyManual(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/policy.md")
	if err != nil {
		t.Fatal(err)
	}
	var script, files strings.Builder
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(manual), -1) {
		name, _, _ := strings.Cut(strings.TrimPrefix(block[1], "# "), "\n")
		fmt.Fprintf(&files, "-- %s --\n%s", name, block[1])
		if !strings.Contains(name, "_test") && name != "typo.yaml" {
			fmt.Fprintf(&script, "exec guardian policy check --strict builtin:default '%s'\n", name)
		}
	}
	path := filepath.Join(t.TempDir(), "manual.txtar")
	if err := os.WriteFile(path, []byte(script.String()+files.String()), 0o600); err != nil || files.Len() == 0 {
		t.Fatal("no examples were saved: ", err)
	}
	testscript.Run(t, testscript.Params{
		Files: []string{path},
		Setup: func(env *testscript.Env) error { env.Setenv("HOME", env.WorkDir); return nil },
	})
}
