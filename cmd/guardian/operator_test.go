//go:build unix

package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/internal/testkit/storetest"
)

// reportedActs returns the acts of operators in OCSF files, sorted.
func (m *machine) reportedActs(files ...string) (acts []string) {
	for _, file := range files {
		data, _ := os.ReadFile(filepath.Join(m.home, file)) // a missing file has none
		for line := range strings.Lines(string(data)) {
			if !strings.HasSuffix(line, "\n") {
				break // it is still being written
			}
			event := guardiantest.JSON(line)
			action := event.Get("unmapped", "guardian", "operator_action").Text()
			acts = append(acts, strings.Join([]string{
				event.Get("type_uid").String(), action, event.Get("entity", "name").Text(),
			}, " "))
		}
	}
	slices.Sort(acts)
	return acts
}

func TestEachActOfAnOperatorReachesTheSIEMOnce(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		m := newMachine(t, at)
		secret := m.run("keys", "add", "early") // before any server runs
		replicas := []*process{m.serve(), m.serve("--ocsf-file", "a.jsonl"), m.serve("--ocsf-file", "b.jsonl")}
		secret += m.run("tokens", "add", "ann", "--role", "approver")
		m.run("audit", "checkpoint") // a verb seals too, which must hide nothing from the servers
		for deadline := time.Now().Add(time.Minute); len(m.reportedActs("a.jsonl", "b.jsonl")) < 2; {
			if time.Now().After(deadline) {
				t.Fatal("no running server reported the first two acts")
			}
			time.Sleep(50 * time.Millisecond)
		}
		m.run("keys", "rotate", "early", "next")
		m.run("keys", "revoke", "early")
		m.run("audit", "prune", "--session", "s1")
		for _, p := range replicas {
			if err := p.stop(); err != nil {
				t.Fatal(err)
			}
		}
		m.run("tokens", "revoke", "ann")
		if err := m.serve("--ocsf-file", "a.jsonl").stop(); err != nil {
			t.Fatal(err)
		}

		want := []string{
			"300401 keys/add early", "300401 tokens/add ann", "300403 keys/rotate early",
			"300404 audit/prune s1", "300404 keys/revoke early", "300404 tokens/revoke ann",
		}
		if got := m.reportedActs("a.jsonl", "b.jsonl"); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		a, _ := os.ReadFile(filepath.Join(m.home, "a.jsonl"))
		b, _ := os.ReadFile(filepath.Join(m.home, "b.jsonl"))
		for _, line := range strings.Fields(secret)[1:] {
			if text := strings.TrimPrefix(line, "ACS_HMAC_SECRET="); strings.Contains(string(a)+string(b), text) {
				t.Errorf("an event holds the secret %s", text)
			}
		}
		m.run("audit", "verify")
	})
}

func TestNoKeyOrTokenChangesWithoutItsRecord(t *testing.T) {
	t.Parallel()
	at := guardiantest.SQLite(t)
	at.URL = pgtest.URL(t)
	m := newMachine(t, at)
	if err := m.serve().stop(); err != nil {
		t.Fatal(err)
	}
	m.run("keys", "add", "old")
	m.run("tokens", "add", "ann", "--role", "approver")
	m.save("secret", strings.Repeat("0a", 32))
	signing := guardiantest.JSON(m.run("keys", "public")).Get("guardian_id").Text() + "-1"
	state := func() string { return m.run("keys", "list") + m.run("tokens", "list") }
	before := state()

	pgtest.Exec(t, at.URL, `ALTER TABLE guardian.records ADD CHECK (false) NOT VALID`)
	for _, command := range []string{
		"keys add new", "keys import new secret", "keys rotate old new", "keys rotate --signing",
		"keys revoke " + signing, "keys revoke --force " + machineKeyID,
		"tokens add bob --role auditor", "tokens revoke ann",
		// The records of these would go to a store that nobody reads.
		"keys add new --database-url=", "keys revoke --force " + machineKeyID + " --database-url=",
		"tokens add bob --role auditor --database-url=",
	} {
		if out, err := m.command(strings.Fields(command)...).Output(); err == nil || len(out) > 0 {
			t.Errorf("%s: got %v and %q, want only a failure", command, err, out)
		}
		if after := state(); after != before {
			t.Fatalf("%s changed\n%s\nto\n%s", command, before, after)
		}
	}
}

func TestRacingCommandsCannotShareATokensName(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		m := newMachine(t, at)
		m.run("migrate")
		var made atomic.Int32
		var racing sync.WaitGroup
		for _, name := range []string{"ann", "Ann", "aNn", "anN", "ANN", "ANn"} {
			racing.Go(func() {
				if m.command("tokens", "add", name, "--role", "approver").Run() == nil {
					made.Add(1)
				}
			})
		}
		racing.Wait()
		records := strings.Count(m.run("audit", "tail", "--follow=false"), "tokens/add")
		if made.Load() != 1 || records != 1 {
			t.Errorf("%d tokens were made, with %d records; want one of each", made.Load(), records)
		}
	})
}
