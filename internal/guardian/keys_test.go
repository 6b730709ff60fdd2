//go:build unix

package guardian_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
)

var perKeyPolicy = rules(`
  - {id: no-wires, tools: [wire], when: 'agent.key_id == "ci"', decision: deny}
limits: [{id: texts, tools: [sms], per: agent.key_id, max: 2}]
idempotency: [{id: once, tools: [pay], key: '[agent.key_id, args.order]'}]
`)

func TestRulesLimitsAndKeysOutlastARotation(t *testing.T) {
	g := start(t, perKeyPolicy)
	open := func(id string, succeeds ...string) *guardiantest.Session {
		return guardiantest.NewSession(t, g.AddKey(keyring.Key{ID: id, Succeeds: succeeds}), g.Raw).Open()
	}
	first := open("ci")
	first.Call("sms", `{}`).Want(acs.Allow)
	first.Call("pay", `{"order": 1}`).Want(acs.Allow)
	open("ci-2", "ci").Call("sms", `{}`).Want(acs.Allow)

	for _, s := range []*guardiantest.Session{first, open("ci-3", "ci-2")} {
		s.Call("wire", `{}`).Want(acs.Deny, "no-wires")
		s.Call("sms", `{}`).Want(acs.Deny, "limit_exceeded")
		s.Call("pay", `{"order": 1}`).Want(acs.Deny, "idempotency_duplicate")
	}
	stranger := open("other")
	for _, tool := range []string{"wire", "sms", "pay"} {
		stranger.Call(tool, `{"order": 1}`).Want(acs.Allow)
	}
}

func TestAKeyFileWithoutCountsAsKeepsItsOwnBucket(t *testing.T) {
	t.Parallel()
	at := guardiantest.SQLite(t)
	g := guardiantest.Start(t, at, perKeyPolicy)
	const file = `{"id": "ci-2", "algorithm": "HMAC-SHA256", "succeeds": ["ci"],
		"secret": "YSBzZWNyZXQgZm9yIHRlc3RzLCBsb25nIGVub3VnaCB0byBiZSB0YWtlbg=="}`
	if err := os.WriteFile(filepath.Join(at.Dir, "keys", "ci-2.json"), []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	s := guardiantest.NewSession(t, g.Ring.Find("ci-2").Wire(), g.Raw).Open()
	s.Call("wire", `{}`).Want(acs.Deny, "no-wires")
	s.Call("sms", `{}`).Want(acs.Allow)
	next := guardiantest.NewSession(t, g.AddKey(keyring.Key{ID: "ci-3", Succeeds: []string{"ci-2"}}), g.Raw).Open()
	next.Call("sms", `{}`).Want(acs.Allow)
	next.Call("sms", `{}`).Want(acs.Deny, "limit_exceeded")
	equal(t, "the bucket", storetest.Column(t, storetest.SQL(t, at), `SELECT bucket FROM budgets`)[0], "ci-2")
}

func TestAReplicaThatCannotReadRevocationsAllowsNothing(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		g := guardiantest.Start(t, at, guardiantest.AllowAll)
		innocent := g.Open()
		leaked := guardiantest.NewSession(t, g.AddKey(keyring.Key{ID: "leaked"}), g.Raw).Open()
		if _, err := g.Store.Establish(t.Context(), store.Revocation, "leaked", []byte("now")); err != nil {
			t.Fatal(err)
		}
		db := storetest.SQL(t, at)
		storetest.Exec(t, db, `ALTER TABLE facts RENAME TO elsewhere`)
		time.Sleep(keyring.MaxDelay) // as `keys revoke` does
		if g.Ring.Refresh(t.Context()) == nil {
			t.Error("the failure was not reported")
		}
		leaked.Call("t", `{}`).Want(acs.Deny, "not_recorded")

		storetest.Exec(t, db, `ALTER TABLE elsewhere RENAME TO facts`)
		leaked.Call("t", `{}`).WantRefusal(acs.CodeSignatureInvalid, "key_unknown")
		innocent.Call("t", `{}`).Want(acs.Allow)
	})
}
