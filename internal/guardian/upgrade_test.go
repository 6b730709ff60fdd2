//go:build unix

package guardian_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/authn/token"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/operator"
	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
)

// A served holds what the binary of version 1 left behind: see testdata/released/make-v1.sh.
type served struct {
	t   *testing.T
	dir string
	at  store.Location
}

func unpackServed(t *testing.T, at store.Location) served {
	v := served{t: t, dir: unzip(t, "testdata/released/v1-served."+filepath.Base(t.Name())+".zip")}
	v.at = store.Location{URL: at.URL, Dir: filepath.Join(v.dir, "data")}
	if at.URL != "" {
		pgtest.Exec(t, at.URL, v.text("dump.sql"))
	}
	return v
}

func (v served) file(name string) []byte {
	data, err := os.ReadFile(filepath.Join(v.dir, name))
	if err != nil {
		v.t.Fatal(err)
	}
	return data
}

func (v served) text(name string) string { return strings.TrimSpace(string(v.file(name))) }

func (v served) start() *guardiantest.Guardian {
	digestKey, err := keyring.Dir(v.at.Dir).Own("digest", 32)
	equal(v.t, "reading the digest key", err, nil)
	return guardiantest.Start(v.t, v.at, v.text("policy.yaml"), func(c *guardian.Config) { c.DigestKey = digestKey })
}

func TestVersion1MigratesAndGoesOn(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		v := unpackServed(t, at)
		g := v.start()
		session := func(id string) *guardiantest.Session {
			s := guardiantest.NewSession(t, g.Ring.Find("agent").Wire(), g.Raw)
			s.ID, s.Metadata = id, map[string]any{"cwd": "/srv"}
			return s
		}

		mails(session("tainted"), mallory, "").Want(acs.Deny, "recipient")
		mails(session("tainted"), ann, "").Want(acs.Allow)

		counts := session("counts")
		counts.Call("sms", `{"to": "ann"}`).Want(acs.Deny, "limit_exceeded")
		counts.Call("ping", `{}`).Want(acs.Allow) // its window has passed
		counts.Call("spend", `{"amount": 0.11}`).Want(acs.Deny, "limit_exceeded")
		counts.Call("spend", `{"amount": 0.1}`).Want(acs.Allow)
		counts.Call("order", `{"order": "o1"}`).Want(acs.Deny, "idempotency_duplicate")

		if _, err := g.Answer(t.Context(), v.text("pending.approval"), "ann", operator.Answer{Approve: true}); err != nil {
			t.Fatal(err)
		}
		asks := session("asks")
		for _, order := range []string{"pending", "granted"} {
			asks.Call("refund", `{"order": "`+order+`"}`).Want(acs.Allow, "approved")
			asks.Call("refund", `{"order": "`+order+`"}`).Want(acs.Ask)
		}
		asks.Call("refund", `{"order": "refused"}`).Want(acs.Deny, "approval_denied")

		_, err := token.Check(t.Context(), g.Store, v.text("approver.token"))
		equal(t, "the approver's token", err, nil)
		_, err = token.Check(t.Context(), g.Store, v.text("revoked.token"))
		equal(t, "the revoked token works", err == nil, false)
		equal(t, "the revoked key works", g.Ring.Find("retired") != nil, false)

		db := storetest.SQL(t, v.at)
		targets := storetest.Column(t, db, `SELECT target FROM decisions WHERE tool = 'mail.send' AND decision = 'allow'`)
		equal(t, "the targets of both versions", strings.Join(targets, " "), ann+" "+ann)
		const asVersion1 = `INSERT INTO records (session_id, seq, recorded_at, hash, receipt) VALUES ('s', 1, '2026-01-01', '', '')`
		if at.URL == "" {
			_, err := db.Exec(asVersion1)
			equal(t, "a server of version 1 is shut out", err != nil && strings.Contains(err.Error(), "upgrade Guardian"), true)
		} else {
			equal(t, "faults in SQL", len(storetest.Column(t, db, `SELECT 1 FROM verify_chain()`)), 0)
		}
		v.verify(g)
	})
}

// verify checks the store and exports of both versions against each old checkpoint.
func (v served) verify(g *guardiantest.Guardian) {
	t := v.t
	own, err := g.Ring.Identity()
	equal(t, "the identity", err, nil)
	_, err = audit.Seal(t.Context(), g.Store, own)
	equal(t, "sealing", err, nil)
	var export bytes.Buffer
	_, err = new(audit.Export).Write(t.Context(), g.Store, &export)
	equal(t, "exporting", err, nil)

	var keys acs.KeySet
	equal(t, "the public keys", guardiantest.JSON(v.text("keys.json")).Decode(&keys), nil)
	checkpoints, _ := filepath.Glob(filepath.Join(v.dir, "checkpoints", "*"))
	for _, name := range append(checkpoints, filepath.Join(v.dir, "early.checkpoint"), filepath.Join(v.dir, "last.checkpoint")) {
		verifier := audit.Verifier{Keys: &keys, Checkpoint: v.file(strings.TrimPrefix(name, v.dir)), Complete: true}
		stored, err1 := verifier.Store(t.Context(), g.Store)
		old, err2 := verifier.Export(t.Context(), bytes.NewReader(v.file("export.jsonl")))
		fresh, err3 := verifier.Export(t.Context(), bytes.NewReader(export.Bytes()))
		if err := errors.Join(err1, err2, err3); err != nil || !stored.OK || !old.OK || !fresh.OK {
			t.Errorf("%s: %v\nthe store: %+v\nthe old export: %+v\nthe new one: %+v", name, err, stored, old, fresh)
		}
	}
}

func TestAnInterruptedMigrationLeavesVersion1Whole(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		v := unpackServed(t, at)
		db := storetest.SQL(t, v.at)
		schema := `SELECT coalesce(sql, '') FROM sqlite_schema ORDER BY name`
		obstruct, unblock := `CREATE TRIGGER halt BEFORE INSERT ON migrations BEGIN SELECT RAISE(ABORT, 'halt'); END`, `DROP TRIGGER halt`
		if at.URL != "" {
			schema = `SELECT table_name || column_name FROM information_schema.columns WHERE table_schema = 'guardian'
				UNION SELECT proname || pronargs FROM pg_proc WHERE pronamespace = 'guardian'::regnamespace ORDER BY 1`
			obstruct, unblock = `ALTER TABLE migrations ADD CONSTRAINT halt CHECK (version < 2)`, `ALTER TABLE migrations DROP CONSTRAINT halt`
		}
		describe := func() string {
			return strings.Join(append(storetest.Column(t, db, schema), storetest.Column(t, db, `SELECT receipt_hash FROM receipts ORDER BY position`)...), "\n")
		}

		// The last statement of the migration fails.
		storetest.Exec(t, db, obstruct)
		before := describe()
		if _, err := store.Create(t.Context(), v.at); err == nil || !strings.Contains(err.Error(), "halt") {
			t.Fatalf("the migration: %v", err)
		}
		equal(t, "the store", describe(), before)

		storetest.Exec(t, db, unblock)
		v.verify(v.start())
	})
}
