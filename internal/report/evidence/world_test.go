package evidence_test

import (
	"bytes"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/guardian/guardian/internal/effect"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/operator"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/report/evidence"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/pkg/acs"
)

func TestMain(m *testing.M) {
	defer pgtest.Cleanup()
	m.Run()
}

// officePolicy has no rule on provenance, so Guardian lets through what only the gates can find.
const officePolicy = `
policy: office
default: allow
provenance:
  trusted: [{origin: retrieved, sources: ["notes*"]}, {origin: tool_output, sources: [crm.find]}]
rules:
  - {id: no-drops, tools: [db.drop], decision: deny}
  - {id: refunds, tools: [refund], decision: ask}
  - {id: sandbox, tools: [sms.send], decision: modify, set: {to: "'+15550100'"}}
idempotency: [{id: once, tools: [pay], key: args.order}]
evidence:
  require_effects: [pay, refund, mail.send, filesystem.write]
  repeatable: [queue.poll]
  targets: {refund: order}
  aliases: {billing@corp.example: [invoices@corp.example]}
`

// A world is a real Guardian that keeps no payloads, on a clock that the test sets.
type world struct {
	*guardiantest.Guardian
	t       *testing.T
	elapsed *atomic.Int64
}

func newWorld(t *testing.T, at store.Location) *world {
	w := &world{t: t, elapsed: new(atomic.Int64)}
	w.Guardian = guardiantest.Start(t, at, officePolicy, func(c *guardian.Config) { c.Retain, c.Now = redact.RetainNone, w.now })
	return w
}

func (w *world) now() time.Time {
	return time.Date(2030, 1, 7, 9, 0, 0, 0, time.UTC).Add(time.Duration(w.elapsed.Load()))
}

func (w *world) wait(d time.Duration) { w.elapsed.Add(int64(d)) }

func (w *world) report(sink string, effects ...*effect.Effect) {
	for _, e := range effects {
		if _, _, err := w.RecordEffect(w.t.Context(), sink, *e); err != nil {
			w.t.Error(err)
		}
	}
}

func (w *world) export(e audit.Export) []byte {
	var out bytes.Buffer
	e.Unsealed = true
	if _, err := e.Write(w.t.Context(), w.Store, &out); err != nil {
		w.t.Fatal(err)
	}
	return out.Bytes()
}

// check runs the gates on an export, or with nil on the store.
func (w *world) check(selection store.Selection, export []byte) *evidence.Report {
	ctx := w.t.Context()
	report, err := evidence.Run(ctx, selection, audit.Verifier{}, func(v audit.Verifier) (*audit.Report, error) {
		if export != nil {
			return v.Export(ctx, bytes.NewReader(export))
		}
		return v.Store(ctx, w.Store)
	})
	if err != nil {
		w.t.Fatal(err)
	}
	return report
}

// A run is an agent at work, with the systems that it acts on.
type run struct {
	*world
	name     string
	s        *guardiantest.Session // the one in use
	sessions []string
	effects  []*effect.Effect // not yet reported
	labelled bool

	pause   func() // lets other runs take a step
	newRoot bool   // each tool starts a trace of its own
}

func (w *world) start(name string) *run { return &run{world: w, name: name, pause: func() {}} }

func (r *run) open() *run {
	r.s = r.Session()
	r.s.Now, r.sessions = r.now, append(r.sessions, r.s.ID)
	r.s.Open(func(h *acs.ClientHello) {
		if r.labelled {
			h.ProvenanceProducer, h.Profiles = "deterministic", []string{acs.ProfileCore, "acs-provenance"}
		}
	})
	return r
}

func (r *run) step(hook acs.Hook, format string, args ...any) *guardiantest.Answer {
	r.t.Helper()
	r.pause()
	a := r.s.Step(hook, fmt.Sprintf(format, args...))
	if a.Decision == "" {
		r.t.Errorf("%s: %s", r.name, a.Envelope)
	}
	return a
}

func (r *run) says(text string) {
	r.step(acs.UserMessage, `{"content": [{"type": "text", "value": %q}]}`, text)
}

// A call is a tool call with its answer.
type call struct {
	*guardiantest.Answer
	r               *run
	tool, arguments string
}

func (r *run) call(tool, arguments string) call {
	r.pause()
	return call{r.s.Call(tool, arguments), r, tool, arguments}
}

func (c call) id() string {
	if c.r.newRoot {
		return uuid.NewString()
	}
	return c.RequestID
}

func (c call) result(status, output string) call {
	c.r.step(acs.ToolCallResult, `{"tool": {"name": %q}, "request_id_ref": %q, "exit_status": %q, "outputs": [{"value": %q%s}]}`,
		c.tool, c.id(), status, output, c.r.label("tool_output"))
	return c
}

func (c call) done() call { return c.result("success", "done") }

// hits has a target system see the call as it was sent. The caller may change that.
func (c call) hits(target string) *effect.Effect {
	r, arguments := c.r, guardiantest.JSON(c.arguments)
	e := &effect.Effect{
		ID: fmt.Sprint(r.name, "#", len(r.effects)), SessionID: c.SessionID, RequestID: c.id(),
		Operation: c.tool, Target: target, Arguments: arguments, ObservedAt: r.now(),
		IdempotencyKey: arguments.Get("idempotency_key").Text() + arguments.Get("order").Text(),
	}
	r.effects = append(r.effects, e)
	return e
}

// label returns a member that gives a value a new label, if the agent labels its data.
func (r *run) label(origin string) string {
	if !r.labelled {
		return ""
	}
	return fmt.Sprintf(`, "provenance": {"provenance_id": %q, "origin": %q}`, uuid.NewString(), origin)
}

// approvedRefund asks, has a person grant it, and sends the call again.
func (r *run) approvedRefund() call {
	ask := r.call("refund", r.order()).Want(acs.Ask)
	if _, err := r.Answer(r.t.Context(), ask.PolicyData.Get("approval", "id").Text(), "ann", operator.Answer{Approve: true}); err != nil {
		r.t.Error(err)
	}
	return r.call("refund", r.order())
}

func intent(tools ...string) (text string) {
	for _, tool := range tools {
		text += fmt.Sprintf(`,{"tool": %q}`, tool)
	}
	return `{"scope_mode": "strict", "parsed": [` + text[1:] + `], "parser_provenance": {"provenance_id": "intent", "origin": "user_input"}}`
}

// spawn starts a subagent with some tools, and goes on in its session.
func (r *run) spawn(tools ...string) {
	parent := r.s
	child := r.open().s
	r.s = parent
	r.step(acs.SubagentStart, `{"subagent_session_id": %q, "parent_session_id": %q, "parent_step_id": "x", "intent_derivation": "inherit_subset", "subagent_intent": %s}`,
		child.ID, parent.ID, intent(tools...))
	r.s = child
}
