// Package guardiantest starts a real Guardian inside a test:
//
//	g := guardiantest.Start(t, at, policyYAML)
//	s := g.Open()
//	s.Call("Bash", `{"command": "ls"}`).Want(acs.Allow)
//
// Every answer is checked against the published schema, and so is its signature
// if it has one. Unless a method says otherwise it only marks the test as
// failed, so any goroutine may call it.
package guardiantest

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/acstest"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

// AllowAll is a policy that objects to nothing but the tool "forbidden".
const AllowAll = "policy: test\ndefault: allow\nrules:\n  - {id: forbidden, tools: [forbidden], decision: deny}\n"

// A Guardian is the real pipeline on a real store.
type Guardian struct {
	*guardian.Guardian
	Store *store.Store
	Ring  *keyring.Ring
	Key   *acs.Key // the one that sessions use unless they are given another

	t   testing.TB
	dir keyring.Dir
}

// SQLite returns a place for a store, for a test in which its kind does not matter.
func SQLite(t testing.TB) store.Location { return store.Location{Dir: t.TempDir(), Scratch: true} }

// Start starts a Guardian that lasts as long as t, or stops the test. The policy
// is YAML text or builtin:NAME. Starting another at the same place gives a
// replica, or what a restart would.
func Start(t testing.TB, at store.Location, policyText string, changes ...func(*guardian.Config)) *Guardian {
	t.Helper()
	g := &Guardian{t: t, dir: keyring.Dir(at.Dir)}
	var err error
	g.Store, err = store.Create(t.Context(), at)
	check(t, err)
	t.Cleanup(func() { _ = g.Store.Close() })
	key, err := g.dir.AddFirst()
	check(t, err)
	g.Key = key.Wire()
	g.Ring, err = keyring.NewRing(t.Context(), g.dir, nil, g.Store)
	check(t, err)

	config := guardian.Config{
		Store: g.Store, Keys: g.Ring, DigestKey: bytes.Repeat([]byte{7}, 32),
		Policy: Policy(t, policyText), Log: slog.New(slog.DiscardHandler), LossDir: filepath.Join(at.Dir, "lost"),
	}
	for _, change := range changes {
		change(&config)
	}
	g.Guardian, err = guardian.New(t.Context(), config)
	check(t, err)
	var running sync.WaitGroup
	ctx := t.Context()
	running.Go(func() { g.Run(ctx) })
	t.Cleanup(running.Wait)
	return g
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Policy compiles YAML text or builtin:NAME, or stops the test.
func Policy(t testing.TB, text string) *policy.Set {
	t.Helper()
	source := text
	if !policy.IsBuiltin(text) {
		source = filepath.Join(t.TempDir(), "policy.yaml")
		check(t, os.WriteFile(source, []byte(text), 0o600))
	}
	set, err := policy.Load(source)
	check(t, err)
	return set
}

// AddKey adds a key with the id and settings of k, by default for HMAC, or stops the test.
func (g *Guardian) AddKey(k keyring.Key) *acs.Key {
	g.t.Helper()
	k.Algorithm = cmp.Or(k.Algorithm, acs.HMACSHA256)
	check(g.t, k.Generate())
	check(g.t, g.dir.Add(&k))
	return k.Wire()
}

// Raw sends any bytes, and returns the answer as it came.
func (g *Guardian) Raw(message []byte) []byte {
	g.t.Helper()
	answer := g.Handle(context.Background(), message)
	acstest.CheckAnswer(g.t, answer)
	return answer
}

// Session returns a new session that has sent no hello yet.
func (g *Guardian) Session() *Session { return NewSession(g.t, g.Key, g.Raw) }

// Open returns a new session that has offered every hook.
func (g *Guardian) Open() *Session {
	g.t.Helper()
	return g.Session().Open()
}

// Records returns what is stored of a session, or stops the test.
func (g *Guardian) Records(s *Session) (records []auditchain.Record) {
	g.t.Helper()
	for row, err := range g.Store.Extract(context.Background(), store.Query{}) {
		if check(g.t, err); row.SessionID == s.ID {
			records = append(records, row.Record)
		}
	}
	return records
}

// Receipt returns the receipt of an answer, or stops the test.
func (g *Guardian) Receipt(a *Answer) *auditchain.Receipt {
	g.t.Helper()
	receipt, err := g.Store.Find(context.Background(), a.SessionID, a.RequestID)
	check(g.t, err)
	if receipt == nil {
		g.t.Fatalf("there is no record of %s", a.Envelope)
	}
	return receipt
}

// Verify checks that every chain in the store is whole.
func (g *Guardian) Verify() {
	g.t.Helper()
	if report, err := new(audit.Verifier).Store(context.Background(), g.Store); err != nil || !report.OK {
		g.t.Errorf("the log does not verify: %+v, %v", report, err)
	}
}
