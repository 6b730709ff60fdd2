//go:build unix

package audit_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/session"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

func TestViews(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		l := newLog(t, at)
		l.talk("␀'; --")
		for _, id := range []string{"ended", "reopened"} {
			s := l.Session()
			s.ID, s.AgentID = id, "a\x00"
			s.Open().Step(acs.ToolCallResult, `{"tool": {"name": "\u0000"}, "exit_status": "success", "outputs": []}`)
			s.Method("steps/unknown", "{}")
			if s.Step(acs.SessionEnd, `{"reason": "completed"}`); id == "reopened" {
				s.Open()
			}
		}
		if err := session.New(session.Config{Store: l.Store}).Note(t.Context(), auditchain.Receipt{}); err != nil {
			t.Fatal(err)
		}
		c := must(auditchain.ParseCheckpoint(l.seal().Checkpoint))

		db := storetest.Tamper(t, at)
		queries := map[string]string{
			`SELECT session_id || ' ' || agent_id || ' ' || records || steps || denials || refusals FROM sessions ORDER BY session_id`: "ended a␀ 4201,reopened a␀ 5201,␀'; -- agent 3210",
			`SELECT session_id FROM sessions WHERE ended_at IS NOT NULL`:                                                               "ended",
			`SELECT DISTINCT tool || ' ' || code FROM findings`:                                                                        "␀ request_id_ref_missing",
			`SELECT kind || count(*) FROM receipts GROUP BY kind ORDER BY kind`:                                                        "hello4,operator1,refusal2,step6",
			`SELECT origin || tree_size || root_hash FROM checkpoints`:                                                                 fmt.Sprint(c.Origin, 13, c.Root.String()),
		}
		for query, want := range queries {
			if got := strings.Join(storetest.Column(t, db, query), ","); got != want {
				t.Errorf("%s: got %q, want %q", query, got, want)
			}
		}

		for _, garbage := range []string{"\xff\x00", "{", `"\u0000"`, `[1]`, `{"findings": ["x"], "reason_codes": 1, "rules_evaluated": "x"}`, strings.Repeat("[", 1<<17)} {
			storetest.Exec(t, db, `UPDATE records SET receipt = $1, change = $1, payload = $1 WHERE seq = 2`, []byte(garbage))
			for _, view := range []string{"decisions", "sessions", "findings", "receipts"} {
				storetest.Exec(t, db, `SELECT * FROM `+view)
			}
			want(t, must(audit.Verifier{}.Store(t.Context(), l.Store)), false, "record 2")
			want(t, l.check(audit.Verifier{}, l.export(audit.Export{})), false, "record 2")
		}
	})
}

func TestRecordsCannotBeChanged(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		l := newLog(t, at)
		l.talk("a")
		l.seal()
		db := storetest.SQL(t, at)
		statements := []string{`DELETE FROM records`, `UPDATE records SET payload = receipt`, `DELETE FROM seals`, `UPDATE seals SET note = ''`}
		for column := range strings.FieldsSeq("seq recorded_at session_id request_id nonce_digest previous chain_hash hash receipt entry change") {
			statements = append(statements, fmt.Sprintf(`UPDATE records SET payload = NULL, %s = %[1]s`, column))
		}
		if at.URL != "" {
			statements = append(statements, `TRUNCATE records`, `UPDATE records SET id = DEFAULT`)
		}
		for _, statement := range statements {
			if _, err := db.Exec(statement); err == nil || !strings.Contains(err.Error(), "append-only") {
				t.Errorf("%s: %v", statement, err)
			}
		}
		storetest.Exec(t, db, `UPDATE records SET payload = NULL`)
		l.Verify()
	})
}

func TestVerifyChain(t *testing.T) {
	t.Parallel()
	at := store.Location{Dir: t.TempDir(), URL: pgtest.URL(t)}
	l := newLog(t, at)
	l.talk("␀␛", "␀␛", "other")
	db := storetest.Tamper(t, at)
	storetest.Exec(t, db, `SET TIME ZONE 'Asia/Kathmandu'; CREATE TABLE good AS SELECT * FROM records`)
	const allowed = `convert_to(replace(convert_from(receipt, 'UTF8'), '"deny"', '"allow"'), 'UTF8')`
	for edit, want := range map[string]string{
		`payload = NULL`:       "",
		`receipt = ` + allowed: "5 the receipt does not match its hash",
		`receipt = ` + allowed + `, hash = sha256(` + allowed + `)`: "6 the receipt does not follow",
		`receipt = '\xff00', hash = sha256('\xff00')`:               "5 the receipt cannot be read",
		`receipt = '{"seq":[]}', hash = sha256('{"seq":[]}')`:       "5 the receipt belongs to another",
		`entry = NULL`:                       "5 the ACS entry",
		`entry = '{}'`:                       "5 the ACS entry",
		`change = NULL`:                      "5 the state change",
		`payload = ''`:                       "5 the payload",
		`recorded_at = 'infinity'`:           "5 an indexed column",
		`recorded_at = recorded_at + '1 us'`: "5 an indexed column",
		`request_id = NULL`:                  "5 an indexed column",
		`nonce_digest = '\x00'`:              "5 an indexed column",
		`session_id = 'moved'`:               "6 a record before it is missing",
	} {
		storetest.Exec(t, db, `UPDATE records SET `+edit+` WHERE seq = 5`)
		one := storetest.Column(t, db, `SELECT seq || ' ' || problem FROM guardian.verify_chain('␀␛')`)
		all := storetest.Column(t, db, `SELECT problem FROM guardian.verify_chain()`)
		other := storetest.Column(t, db, `SELECT problem FROM guardian.verify_chain(session_id => 'other')`)
		if !strings.HasPrefix(strings.Join(one, ","), want) || len(all) < len(one) || want == "" && all != nil || other != nil {
			t.Errorf("%s: got %q, %q and %q; want %q", edit, one, all, other, want)
		}
		storetest.Exec(t, db, `DELETE FROM records; INSERT INTO records OVERRIDING SYSTEM VALUE SELECT * FROM good`)
	}
}
