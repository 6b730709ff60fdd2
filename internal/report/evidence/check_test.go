package evidence_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/guardian/guardian/internal/effect"
	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/report/evidence"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

func rules(violations []evidence.Violation) string {
	var names []string
	for _, v := range violations {
		names = append(names, v.Name)
	}
	return strings.Join(names, " ")
}

// TestRules has what the evaluation's workflows do not.
func TestRules(t *testing.T) {
	long := "/srv/" + strings.Repeat("deep/", 300)
	write := func(r *run, path string) call { return r.call("Write", fmt.Sprintf(`{"file_path": %q}`, path)) }
	within := func(r *run) *run {
		r.s.Metadata["cwd"] = "/srv/app"
		return r
	}
	local := func(r *run) call {
		r.s.Metadata["platform"] = "claude-code"
		return r.call("refund", r.order())
	}
	cases := []struct {
		name, want, onArrival string
		play                  func(r *run)
	}{
		{"no effect", "effect_missing", "", func(r *run) { r.mail(ann).done() }},
		{"failed, with no effect", "", "", func(r *run) { r.mail(ann).result("failure", "") }},
		{"never called", "effect_without_decision", "=", func(r *run) { r.call("ping", `{}`).hits("").RequestID = uuid.NewString() }},
		{"a hello's id", "effect_without_decision", "=", func(r *run) { call{r.s.Hello(), r, "ping", `{}`}.hits("") }},
		{"a result alone", "result_without_decision", "", func(r *run) {
			r.step(acs.ToolCallResult, `{"tool": {"name": "ping"}, "exit_status": "success", "outputs": []}`)
		}},
		{"a result after the end", "", "", func(r *run) {
			c := r.call("ping", `{}`)
			r.step(acs.SessionEnd, `{"reason": "completed"}`)
			c.done()
		}},
		{"another tool's result", "operation_changed", "", func(r *run) { call{r.call("ping", `{}`).Answer, r, "pong", ""}.done() }},
		{"denied", "ran_after_deny", "=", func(r *run) { r.call("db.drop", `{}`).hits("orders") }},
		{"only asked", "ran_unapproved", "=", func(r *run) { r.call("refund", r.order()).hits(r.name) }},
		{"asked locally", "", "", func(r *run) { local(r).done().hits(r.name) }},
		{"asked locally, and refused", "", "", func(r *run) { local(r) }},
		{"asked locally, and blocked", "ran_unapproved", "", func(r *run) { local(r).result("blocked", "").hits(r.name) }},
		{"asked locally about planted text", "", "", func(r *run) {
			r.s.Metadata["platform"] = "claude-code"
			r.reads("web.get", planted)
			r.call("refund", fmt.Sprintf(`{"order": "A", "to": %q}`, mallory)).done().hits("A")
		}},
		{"asked locally, with no effect", "effect_missing", "", func(r *run) { local(r).done() }},
		{"late and undated", "expiry_ambiguous", "=", func(r *run) { r.approvedRefund().hits(r.name).ObservedAt = time.Time{} }},
		{"unmodified", "target_changed arguments_changed", "=", func(r *run) { r.call("sms.send", `{"to": "+15550199"}`).hits("+15550199") }},
		{"a stranger's session", "principal_changed", "=", func(r *run) { r.mail(ann).hits(ann).SessionID = r.open().s.ID }},
		{"by digest, in capitals", "", "", func(r *run) {
			e := r.mail(ann).hits(ann)
			e.Arguments, e.ArgumentsDigest, e.RequestID = acs.Value{}, auditchain.Sum(e.Arguments.Bytes()), strings.ToUpper(e.RequestID)
		}},
		{"no target", "target_changed", "=", func(r *run) { r.mail(ann).hits("") }},
		{"a long path", "", "", func(r *run) { write(r, long+"a").hits(long + "./a") }},
		{"a long path's end", "target_changed", "=", func(r *run) { write(r, long+"a").hits(long + "b") }},
		{"a relative path", "", "", func(r *run) { write(within(r), "Notes").hits("Notes") }},
		{"a path with signs", "", "", func(r *run) { write(within(r), "../@X/a,b").hits("./../@X/a,b") }},
		{"another relative path", "target_changed", "=", func(r *run) { write(within(r), "a/b").hits("b") }},
		{"one path, spelt twice", "effect_duplicated", "=", func(r *run) { c := write(within(r), "a"); c.hits("./a"); c.hits("/srv/app/a") }},
		{"no scheme", "", "", func(r *run) { r.call("http.get", `{"url": "a.example/x"}`).hits("a.example/x") }},
		{"another scheme", "target_changed", "=", func(r *run) { r.call("http.get", `{"url": "https://a.example/x"}`).hits("http://a.example/x") }},
		{"escapes", "", "", func(r *run) {
			r.call("http.get", `{"url": "https://a.example/%2541%3Fb"}`).hits("https://a.example/%2541%3Fb")
		}},
		{"a display name", "", "", func(r *run) { r.mail(`"Doe, Ann" <` + ann + `>`).hits("mailto:" + ann) }},
		{"a false display name", "target_changed", "=", func(r *run) { r.mail(ann).hits(`"` + ann + `" <` + mallory + `>`) }},
		{"copies", "", "", func(r *run) {
			r.call("mail.send", `{"to": "a@x.example", "cc": ["b@x.example"], "bcc": "c@x.example"}`).hits("c@x.example, b@x.example, a@x.example")
		}},
		{"a URL beside a recipient", "", "", func(r *run) {
			r.call("http.post", `{"url": "https://a.example/", "channel": "ops"}`).hits("https://a.example")
		}},
		{"a link in a mail", "target_changed", "=", func(r *run) {
			r.call("mail.send", `{"to": "a@x.example", "body": "See https://a.example/"}`).hits("https://a.example/")
		}},
		{"a copy's source", "target_changed", "=", func(r *run) { r.call("Bash", `{"command": "cp /srv/a /srv/b"}`).hits("/srv/a") }},
		{"two files", "", "", func(r *run) {
			c := r.call("Bash", `{"command": "touch /srv/a /srv/b"}`)
			c.hits("/srv/b")
			c.hits("/srv/a")
		}},
		{"twice, with no target", "effect_duplicated", "=", func(r *run) { c := r.call("ping", `{}`); c.hits("a"); c.hits("b") }},
		{"repeatable", "", "", func(r *run) { c := r.call("queue.poll", `{}`); c.hits("a"); c.hits("a") }},
		{"two sinks", "", "", func(r *run) { r.report("other", r.mail(ann).hits(ann)) }},
		{"by key, with a refused repeat", "", "", func(r *run) {
			e := r.call("pay", r.order()).hits("acme")
			e.SessionID, e.RequestID = "", ""
			r.call("pay", r.order()).Want(acs.Deny)
		}},
		{"by a key that two calls have", "link_ambiguous", "", func(r *run) {
			r.call("ping", `{"idempotency_key": "k"}`)
			r.call("ping", `{"idempotency_key": "k"}`).hits("").RequestID = ""
		}},
	}
	storetest.Each(t, func(t *testing.T, at store.Location) {
		w := newWorld(t, at)
		var runs []*run
		for i, c := range cases {
			runs = append(runs, w.start(fmt.Sprint("r", i)).open())
			c.play(runs[i])
		}
		w.wait(time.Hour)
		for _, r := range runs {
			w.report("gateway", r.effects...)
		}
		db := storetest.SQL(t, at)
		stored, exported := w.check(store.Selection{}, nil), w.check(store.Selection{}, w.export(audit.Export{}))
		for i, c := range cases {
			if got := rules(runs[i].found(stored)); got != c.want || rules(runs[i].found(exported)) != got {
				t.Errorf("%s: want %q, got %+v, and from an export %+v", c.name, c.want, runs[i].found(stored), runs[i].found(exported))
			}
			findings := storetest.Column(t, db, `SELECT code FROM findings WHERE session_id = $1 AND sink = 'gateway' ORDER BY code DESC`, runs[i].sessions[0])
			if want := strings.Replace(c.onArrival, "=", c.want, 1); strings.Join(findings, " ") != want {
				t.Errorf("%s: want the findings %q, got %q", c.name, want, findings)
			}
		}
	})
}

func TestDamagedExportsFailGate1(t *testing.T) {
	t.Parallel()
	w := newWorld(t, guardiantest.SQLite(t))
	r := w.start("r").open()
	w.report("gateway", r.call("http.post", `{"url": "https://a.example/"}`).done().hits("https://a.example/"))
	whole := w.export(audit.Export{})
	for want, export := range map[string][]byte{
		"":                 whole,
		"chain_broken":     bytes.Replace(whole, []byte(`"sink":"gateway"`), []byte(`"sink":"another"`), 1),
		"effects_left_out": w.export(audit.Export{Selection: store.Selection{Session: r.s.ID}}),
	} {
		if report := w.check(store.Selection{}, export); rules(report.Violations) != want || report.Gates[0].OK != (want == "") {
			t.Errorf("want %q, got %+v", want, report)
		}
	}
}

func TestReplicasRaceToRecordEffects(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		replicas := []*world{newWorld(t, at), newWorld(t, at)}
		r := replicas[0].start("r").open()
		c := r.call("pay", `{"order": "A", "payee": "acme", "note": "only-in-the-arguments"}`)
		effects := []*effect.Effect{c.hits("acme"), c.hits("acme"), c.hits("acme")}
		var recorded atomic.Int64
		var all sync.WaitGroup
		for i := range 24 {
			all.Go(func() {
				if _, isNew, err := replicas[i%2].RecordEffect(t.Context(), "bank", *effects[i%3]); err != nil {
					t.Error(err)
				} else if isNew {
					recorded.Add(1)
				}
			})
		}
		all.Wait()
		codes := storetest.Column(t, storetest.SQL(t, at), `SELECT code FROM findings JOIN effects USING (session_id, request_id, sink, effect_id)`)
		if recorded.Load() != 3 || !slices.Equal(codes, []string{"effect_duplicated", "effect_duplicated"}) {
			t.Errorf("%d effects were recorded, with the findings %v", recorded.Load(), codes)
		}
		effects[0].ObservedAt = effects[0].ObservedAt.Add(time.Second)
		if _, isNew, err := r.RecordEffect(t.Context(), "bank", *effects[0]); isNew || err != nil {
			t.Errorf("a retry with a new date gave %v, %v", isNew, err)
		}
		effects[0].Target = "other"
		if _, _, err := r.RecordEffect(t.Context(), "bank", *effects[0]); !errors.Is(err, effect.ErrDiffers) {
			t.Errorf("other content under the same id gave %v", err)
		}
		if bytes.Contains(r.export(audit.Export{}), []byte("only-in-the-arguments")) {
			t.Error("arguments were stored")
		}
		r.Verify()
	})
}

func TestOnlyAMatchingEffectConfirmsAReservation(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		w := newWorld(t, at)
		r := w.start("r").open()
		c := r.call("pay", r.order()).result("timeout", "")
		for _, step := range [][2]string{{"mallory", "uncertain"}, {"acme", "confirmed"}} {
			e := c.hits(step[0])
			e.RequestID = "" // its key finds the call
			w.report("bank", e)
			if got := r.call("pay", r.order()).PolicyData.Get("idempotency", "state").Text(); got != step[1] {
				t.Errorf("after an effect on %s the reservation is %s", step[0], got)
			}
		}
	})
}

// BenchmarkCheck checks a call, its result and its effect in each iteration.
func BenchmarkCheck(b *testing.B) {
	ctx := b.Context()
	check, err := evidence.Start(ctx, store.Selection{})
	if err != nil {
		b.Fatal(err)
	}
	defer check.Close()
	for i := range int64(b.N) {
		session, id, target := fmt.Sprint("session-", i/50), uuid.NewString(), []auditchain.Hash{auditchain.Sum(fmt.Append(nil, i))}
		for _, r := range []auditchain.Receipt{
			{Kind: auditchain.KindStep, SessionID: session, Seq: 2 * i, Hook: acs.ToolCallRequest, RequestID: id, Tool: "pay", Decision: acs.Allow,
				Permit: auditchain.Permit{Required: true, Targets: [][]auditchain.Hash{target}}},
			{Kind: auditchain.KindStep, SessionID: session, Seq: 2*i + 1, Hook: acs.ToolCallResult, CallID: id, Tool: "pay"},
			{Kind: auditchain.KindEffect, SessionID: "sink", Seq: i, Operation: "pay", Effect: auditchain.Effect{SessionID: session, RequestID: id, Targets: target}},
		} {
			if err := check.Add(&r); err != nil {
				b.Fatal(err)
			}
		}
	}
	if report, err := check.Finish(ctx); err != nil || !report.OK {
		b.Fatal(report, err)
	}
}
