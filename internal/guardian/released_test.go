//go:build unix

package guardian_test

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
)

// testdata/released has what each release that changed a format stored, with keys
// that were made for it alone. Those files never change.

var release = flag.String("release", "", "first add testdata/released/`NAME`-*.zip, of what this version stores")

const releasedPolicy = `
policy: released
default: allow
rules:
  - {id: recipient, tools: [mail.send], when: "!provenance.to.trusted", decision: deny}
  - {id: large, tools: [refund], decision: ask, timeout: 1h}
limits:
  - {id: texts, tools: [sms], per: args.to, max: 1}
idempotency:
  - {id: once, tools: [order], key: args.order}
`

// Its text is not ASCII, as names and digests must not depend on a version of Unicode.
const unusual = `{"to": "é🫩", "order": "é🫩"}`

func named(g *guardiantest.Guardian, id string, now func() time.Time) *guardiantest.Session {
	s := g.Session()
	s.ID, s.Now = id, now
	return s
}

// leave makes the state that resume counts on.
func leave(t *testing.T, g *guardiantest.Guardian) {
	inferred, labelled := named(g, "inferred", nil).Open(), named(g, "labelled", nil).Open(labelling)
	says(inferred, "Write to ann@corp.example.", "")
	reads(inferred, "web", injected, "")
	reads(labelled, "web", injected, "page tool_output@wé🫩b")
	inferred.Call("sms", unusual).Want(acs.Allow)
	inferred.Call("order", unusual).Want(acs.Allow)
	grant(t, g, inferred.Call("refund", unusual).Want(acs.Ask))
}

func resume(g *guardiantest.Guardian, now func() time.Time) {
	inferred, labelled := named(g, "inferred", now), named(g, "labelled", now)
	mails(inferred, "ann@corp.example", "").Want(acs.Allow)
	mails(inferred, mallory, "").Want(acs.Deny, "recipient")
	reads(labelled, "web", injected, "page tool_output@wé🫩b").Want(acs.Allow)
	mails(labelled, mallory, "draft agent_generated page").Want(acs.Deny, "recipient")
	inferred.Call("sms", unusual).Want(acs.Deny, "limit_exceeded")
	inferred.Call("order", unusual).Want(acs.Deny, "idempotency_duplicate")
	inferred.Call("refund", unusual).Want(acs.Allow, "approved")
	inferred.Call("refund", unusual).Want(acs.Ask)
}

func TestWhatEachReleaseStoredStillOpens(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		kind := filepath.Base(t.Name())
		if *release != "" {
			pack(t, at, fmt.Sprintf("testdata/released/%s-%s.zip", *release, kind))
		}
		archives, _ := filepath.Glob("testdata/released/*-" + kind + ".zip")
		if archives == nil {
			t.Fatal("there is no release to open")
		}
		for _, archive := range archives {
			reopen(t, archive, at.URL != "")
		}
	})
}

// unzip unpacks an archive into a new folder.
func unzip(t *testing.T, archive string) (dir string) {
	dir = t.TempDir()
	files, err := zip.OpenReader(archive)
	if err != nil || errors.Join(os.CopyFS(dir, files), files.Close()) != nil {
		t.Fatalf("%s cannot be unpacked: %v", archive, err)
	}
	return dir
}

func reopen(t *testing.T, archive string, postgres bool) {
	at := store.Location{Dir: unzip(t, archive)}
	read := func(name string) []byte {
		data, _ := os.ReadFile(filepath.Join(at.Dir, name)) // what is missing fails below
		return data
	}
	if postgres {
		at.URL = pgtest.URL(t)
		pgtest.Exec(t, at.URL, string(read("dump.sql")))
	}
	then, _ := time.Parse(time.RFC3339, string(read("time")))
	now := clockAt(then.Add(time.Minute))
	g := guardiantest.Start(t, at, releasedPolicy, func(c *guardian.Config) { c.Now = now })
	resume(g, now)

	keys, err := g.PublicKeys()
	v := audit.Verifier{Keys: keys, Checkpoint: read("checkpoint"), Complete: true}
	stored, err1 := v.Store(t.Context(), g.Store)
	exported, err2 := v.Export(t.Context(), bytes.NewReader(read("export.jsonl")))
	if err := cmp.Or(err, err1, err2); err != nil || !stored.OK || !exported.OK {
		t.Errorf("%s: %v\nthe store: %+v\nthe export: %+v", archive, err, stored, exported)
	}

	// A policy that overrides a rule does not load without it.
	rules := guardiantest.Policy(t, "builtin:default").Rules()
	for name := range strings.FieldsSeq(string(read("rules"))) {
		if !slices.ContainsFunc(rules, func(r policy.Rule) bool { return r.Name() == name }) {
			t.Errorf("%s: the rule %s has gone", archive, name)
		}
	}
}

func pack(t *testing.T, at store.Location, archive string) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	g := guardiantest.Start(t, at, releasedPolicy)
	leave(t, g)
	own, err := g.Ring.Identity()
	check(err)
	files := map[string][]byte{"time": []byte(time.Now().Format(time.RFC3339))}
	files["checkpoint"], err = audit.Seal(t.Context(), g.Store, own)
	check(err)
	var export bytes.Buffer
	_, err = new(audit.Export).Write(t.Context(), g.Store, &export)
	check(errors.Join(err, g.Store.Close()))
	files["export.jsonl"] = export.Bytes()
	for _, r := range guardiantest.Policy(t, "builtin:default").Rules() {
		files["rules"] = fmt.Appendln(files["rules"], r.Name())
	}
	if at.URL != "" {
		dump, err := exec.Command("pg_dump", "--inserts", "--no-owner", "--no-privileges", at.URL).Output()
		check(err)
		files["dump.sql"] = regexp.MustCompile(`(?m)^\\.*$`).ReplaceAll(dump, nil) // the commands for psql
	}
	for name, data := range files {
		check(os.WriteFile(filepath.Join(at.Dir, name), data, 0o600))
	}
	out, err := os.OpenFile(archive, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	check(err)
	w := zip.NewWriter(out)
	check(errors.Join(w.AddFS(os.DirFS(at.Dir)), w.Close(), out.Close()))
}
