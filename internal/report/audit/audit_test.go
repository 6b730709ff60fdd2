//go:build unix

package audit_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/session"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

func TestMain(m *testing.M) {
	defer pgtest.Cleanup()
	m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A log is a real Guardian with some history.
type log struct {
	*guardiantest.Guardian
	t   *testing.T
	own keyring.Identity
}

func newLog(t *testing.T, at store.Location) *log {
	g := guardiantest.Start(t, at, guardiantest.AllowAll)
	return &log{g, t, must(g.Ring.Identity())}
}

// talk adds sessions of three records each, interleaved. The last is a denial.
func (l *log) talk(ids ...string) {
	var sessions []*guardiantest.Session
	for _, id := range ids {
		s := l.Session()
		s.ID = id
		sessions = append(sessions, s.Open())
	}
	for _, tool := range []string{"read\x00<é>\u2028", "forbidden"} {
		for _, s := range sessions {
			s.Call(tool, `{"n": 1e21, "text": "a\u0000b", "token": "FAKE-9931"}`)
		}
	}
}

// seal returns an auditor who keeps the checkpoint of this moment.
func (l *log) seal() audit.Verifier {
	return audit.Verifier{Keys: l.own.KeySet(), Checkpoint: must(audit.Seal(l.t.Context(), l.Store, l.own))}
}

func (l *log) export(e audit.Export) []string {
	var out bytes.Buffer
	must(e.Write(l.t.Context(), l.Store, &out))
	return slices.Collect(strings.Lines(out.String()))
}

func (l *log) check(v audit.Verifier, lines []string) *audit.Report {
	return must(v.Export(l.t.Context(), strings.NewReader(strings.Join(lines, ""))))
}

// want checks a report's first fault or, if it passed, what it leaves unproven.
func want(t *testing.T, r *audit.Report, ok bool, text string) {
	t.Helper()
	said := strings.Join(r.Unproven, "; ")
	if !r.OK {
		said = r.Faults[0].Error()
	}
	if r.OK != ok || !strings.Contains(said, text) || text == "" && (said != "" || !r.Complete) {
		t.Errorf("got %v, %q; want %v, %q", r.OK, said, ok, text)
	}
}

// rehash plays a forger who edits a receipt and then mends its hash.
func rehash(line acs.Value, member string, to acs.Value) acs.Value {
	receipt := line.Get("receipt").With(member, to)
	return line.With("receipt", receipt).With("hash", acs.Quote(auditchain.Sum(receipt.Bytes()).String()))
}

func TestAnyChangeToAnExportFails(t *testing.T) {
	t.Parallel()
	l := newLog(t, guardiantest.SQLite(t))
	l.talk("a", "b", "c")
	earlier := l.seal()
	l.talk("d", "a")
	latest := l.seal()
	whole, partial := l.export(audit.Export{}), l.export(audit.Export{Selection: store.Selection{Session: "a"}})
	want(t, l.check(latest, whole), true, "")
	want(t, l.check(earlier, whole), true, "newer than the checkpoint: 6")
	want(t, l.check(latest, partial), true, "a partial export cannot show")

	rapid.Check(t, func(t *rapid.T) {
		v, good := latest, rapid.SampledFrom([][]string{whole, partial}).Draw(t, "export")
		if len(good) == len(whole) && rapid.Bool().Draw(t, "earlier") {
			v = earlier
		}
		lines, index := slices.Clone(good), rapid.IntRange(0, len(good)-1)
		i, j := index.Draw(t, "i"), index.Draw(t, "j")
		line := guardiantest.JSON(lines[i])
		forged := rehash(line.With("payload", acs.Value{}).With("entry", acs.Value{}).With("change", acs.Value{}), "chain_hash", acs.Value{})
		forged = rehash(rehash(rehash(forged, "change_digest", acs.Value{}), "previous", acs.Value{}), "seq", guardiantest.JSON("1"))
		forged = rehash(forged, "session_id", acs.Quote("new")).With("session_id", acs.Quote("new")).With("seq", guardiantest.JSON("1"))
		for _, member := range []string{"leaf", "proof", "checkpoint", "partial", "more"} {
			if rapid.Bool().Draw(t, "without "+member) {
				forged = forged.With(member, acs.Value{})
			}
		}

		switch rapid.SampledFrom([]string{"byte", "verdict", "drop", "cut", "swap", "repeat", "forge"}).Draw(t, "change") {
		case "byte":
			text, at := []byte(lines[i]), rapid.IntRange(0, len(lines[i])-2).Draw(t, "at")
			text[at] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
			if same, _ := acs.Parse(text); same == line || line.With("proof", same.Get("proof")) == same && bytes.HasPrefix(text[at+1:], []byte("=")) {
				t.Skip("another spelling of the same line")
			}
			lines[i] = string(text)
		case "verdict":
			lines[i] = rehash(line, "decision", acs.Quote("modify")).String() + "\n"
		case "drop":
			lines = slices.Delete(lines, i, i+1)
		case "cut":
			lines = lines[:i]
		case "swap":
			lines[i], lines[j] = lines[j], lines[i]
		case "repeat":
			lines = slices.Insert(lines, j+1, lines[i])
		case "forge":
			lines = slices.Insert(lines, rapid.IntRange(0, len(lines)).Draw(t, "before"), forged.String()+"\n")
		}
		if report := l.check(v, lines); report.OK != slices.Equal(lines, good) {
			t.Fatalf("%+v", report)
		}
	})
}

func TestExports(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		l := newLog(t, at)
		l.talk("a", "b")
		earlier, noon := l.seal(), time.Now()
		l.talk("b", "c")
		v, whole := l.seal(), l.export(audit.Export{})

		edited := slices.Clone(whole) // the last of its session, so that no chain shows it
		edited[4] = rehash(guardiantest.JSON(whole[4]), "decision", acs.Quote("allow")).String() + "\n"
		want(t, l.check(v, edited), false, `line 5: session "a", record 3: it is not what the checkpoint has`)
		want(t, l.check(audit.Verifier{}, whole), true, "completeness is unproven")
		want(t, l.check(v, l.export(audit.Export{NoPayloads: true})), true, "left out: 12")
		want(t, l.check(v, l.export(audit.Export{Checkpoint: earlier.Checkpoint})), false, "has 6 sealed records, but the checkpoint has 12")

		later := guardiantest.JSON(whole[0]).With("format", acs.Quote("guardian-export/3")).With("novelty", acs.Quote(""))
		if _, err := v.Export(t.Context(), strings.NewReader(later.String())); err == nil || !strings.Contains(err.Error(), "newer Guardian") {
			t.Errorf("of a later format: %v", err)
		}

		var respelt []string
		for _, line := range whole {
			respelt = append(respelt, string(must(json.Marshal(guardiantest.JSON(line).Any())))+"\r\n")
		}
		want(t, l.check(v, respelt), true, "")

		afternoon := l.export(audit.Export{Selection: store.Selection{Since: noon}})
		want(t, l.check(v, afternoon), true, "partial export")
		want(t, l.check(earlier, afternoon), false, "export again with --checkpoint")
		one := l.export(audit.Export{RequestID: guardiantest.JSON(whole[5]).Get("receipt", "request_id").Text(), Checkpoint: earlier.Checkpoint})
		want(t, l.check(earlier, one), true, "partial export")
		if len(afternoon) != 6 || len(one) != 1 || strings.Contains(strings.Join(whole, ""), "FAKE") {
			t.Errorf("%d and %d lines, or a secret", len(afternoon), len(one))
		}

		// Keys alone are enough to refuse what no signature covers.
		keysOnly, bare := audit.Verifier{Keys: v.Keys}, guardiantest.JSON(whole[0])
		for _, member := range []string{"leaf", "proof", "checkpoint"} {
			bare = bare.With(member, acs.Value{})
		}
		want(t, l.check(keysOnly, []string{rehash(bare, "agent_id", acs.Quote("other")).String()}), false, "no checkpoint covers it")
		want(t, l.check(keysOnly, nil), false, "the export is empty")
		anchored := slices.Clone(whole)
		anchored[2] = guardiantest.JSON(whole[2]).With("after", guardiantest.JSON(afternoon[0]).Get("after")).String() + "\n"
		want(t, l.check(v, anchored), false, `line 3: it has an "after"`)

		// A forger with keys of his own gets nowhere, even under the same name.
		forger := newLog(t, guardiantest.SQLite(t))
		forger.own[0].GuardianID = l.own[0].GuardianID
		forger.talk("a")
		forged := forger.seal()
		want(t, l.check(audit.Verifier{Keys: v.Keys}, forger.export(audit.Export{})), false, "unknown key")
		want(t, l.check(audit.Verifier{Keys: v.Keys, Checkpoint: forged.Checkpoint}, whole), false, "unknown key")
	})
}

func TestTamperingWithTheStore(t *testing.T) {
	for name, tt := range map[string]struct{ sql, fault string }{
		"cut tail":        {`DELETE FROM records WHERE session_id = 'b' AND seq = 3`, "ends after 5 records"},
		"dropped session": {`DELETE FROM records WHERE session_id = 'a'`, "leaf 0, is missing"},
		"no seals":        {`DELETE FROM seals`, "has 0 sealed records"},
		"no tree":         {`DELETE FROM tiles`, "not in the checkpoint"},
		"short tile":      {`UPDATE tiles SET hashes = substr(hashes, 1, 40)`, "not what the checkpoint has"},
		"reordered":       {`UPDATE records SET seq = -seq WHERE seq = 3`, "record 3: it is missing"},
	} {
		t.Run(name, func(t *testing.T) {
			storetest.Each(t, func(t *testing.T, at store.Location) {
				l := newLog(t, at)
				l.talk("a", "b")
				v := l.seal()
				want(t, must(v.Store(t.Context(), l.Store)), true, "")
				storetest.Exec(t, storetest.Tamper(t, at), tt.sql)
				want(t, must(v.Store(t.Context(), l.Store)), false, tt.fault)
				want(t, l.check(v, l.export(audit.Export{Unsealed: true})), false, " ")
				if _, err := audit.Seal(t.Context(), l.Store, l.own); (err != nil) != strings.Contains(tt.sql, "tiles") {
					t.Errorf("sealing must stop on a damaged tree, and only then: %v", err)
				}
			})
		})
	}
}

func TestARestoredDatabaseFails(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		l, ctx := newLog(t, at), t.Context()
		sealer := &audit.Sealer{Store: l.Store, Keys: l.Ring, Folder: filepath.Join(t.TempDir(), "kept")}
		l.talk("a")
		before, db := l.seal(), storetest.Tamper(t, at)
		tables := []string{"records", "tiles", "seals"}
		for _, table := range tables {
			storetest.Exec(t, db, fmt.Sprintf(`CREATE TABLE backup_%s AS SELECT * FROM %[1]s`, table))
		}
		l.talk("b")
		if err := sealer.Seal(ctx); err != nil {
			t.Fatal(err)
		}
		for _, table := range tables {
			overriding := map[bool]string{true: "OVERRIDING SYSTEM VALUE"}[at.URL != ""]
			storetest.Exec(t, db, fmt.Sprintf(`DELETE FROM %s; INSERT INTO %[1]s %s SELECT * FROM backup_%[1]s`, table, overriding))
		}
		kept := audit.Verifier{Keys: before.Keys, Checkpoint: must(os.ReadFile(must(filepath.Glob(sealer.Folder + "/*.checkpoint"))[0]))}
		want(t, must(before.Store(ctx, l.Store)), true, "")
		want(t, must(kept.Store(ctx, l.Store)), false, "restored from a backup")

		l.talk("c")
		for _, err := range []error{sealer.Seal(ctx), audit.CheckKept(ctx, l.Store, must(l.Ring.Identity()), sealer.Folder)} {
			if !errors.Is(err, store.ErrStateLost) {
				t.Errorf("the loss must be reported: %v", err)
			}
		}
		err := session.New(session.Config{Store: l.Store}).Note(ctx, auditchain.Receipt{}, must(l.Store.Recovery.Unaccepted(ctx)))
		if err := errors.Join(err, sealer.Seal(ctx), audit.CheckKept(ctx, l.Store, must(l.Ring.Identity()), sealer.Folder)); err != nil {
			t.Errorf("after the loss is accepted: %v", err)
		}
		want(t, must(kept.Store(ctx, l.Store)), false, "restored and then continued")
		if files := must(os.ReadDir(sealer.Folder)); len(files) != 2 {
			t.Errorf("the checkpoints of both histories must be kept: %v", files)
		}
	})
}

func TestReplicasSealWhileOthersWrite(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		l := newLog(t, at)
		var replicas sync.WaitGroup
		var kept [4]audit.Verifier
		for i := range kept {
			replica := &log{&guardiantest.Guardian{Store: storetest.Create(t, at)}, t, l.own}
			replicas.Go(func() {
				head := auditchain.Head{SessionID: fmt.Sprint("\x01", i)}
				for n := range 140 { // in all, more than two tiles
					record := must(head.Append(auditchain.Receipt{Time: time.Now()}, auditchain.Parts{}))
					if err := replica.Store.Append(t.Context(), record); err != nil {
						t.Error(err)
					}
					head = head.Advance(record)
					if n%30 == 0 {
						kept[i] = replica.seal()
					}
				}
			})
		}
		replicas.Wait()
		want(t, must(l.seal().Store(t.Context(), l.Store)), true, "")
		for _, v := range kept {
			want(t, l.check(v, l.export(audit.Export{})), true, "newer than the checkpoint")
		}
		if _, err := audit.Seal(t.Context(), l.Store, must(keyring.Dir(t.TempDir()).EnsureIdentity())); err == nil {
			t.Error("another Guardian's keys sealed the log")
		}
	})
}

func TestErasureLeavesNothingAndBreaksNothing(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		l := newLog(t, at)
		l.Open().Call("note", `{"text": "`+strings.Repeat("PERSONAL ", 1000)+`"}`)
		noon := time.Now()
		l.talk("a")
		v := l.seal()
		if at.URL != "" {
			db := storetest.SQL(t, at)
			storetest.Exec(t, db, `ANALYZE records`)
			if samples := storetest.Column(t, db, `SELECT attname FROM pg_stats WHERE tablename = 'records' AND attname = 'payload'`); samples != nil {
				t.Error("the planner keeps samples of payloads")
			}
		}
		if n := must(l.Store.Erase(t.Context(), store.Selection{Until: noon}, func(int64) {})); n != 2 {
			t.Errorf("erased %d payloads, want 2", n)
		}
		want(t, must(v.Store(t.Context(), l.Store)), true, "erased or left out: 2")
		for _, file := range must(filepath.Glob(at.Dir + "/guardian.db*")) {
			// Closing a file here would drop this process's locks on it.
			if exec.Command("grep", "-q", "PERSONAL", file).Run() == nil {
				t.Errorf("%s still holds the payload", file)
			}
		}
	})
}
