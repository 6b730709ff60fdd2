// Package history replays Claude Code's transcripts through the hook, to show what
// a policy would have stopped. It runs nothing, and opens only the transcripts.
package history

import (
	"bytes"
	"cmp"
	"context"
	"os"

	"github.com/go-json-experiment/json"

	"github.com/guardian/guardian/internal/door/host/hook"
	"github.com/guardian/guardian/internal/simulate/rehearsal"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
)

// A Replay sends the transcripts in a folder to a private Guardian. Each ask is
// taken as approved, and a session goes on after a denial.
type Replay struct {
	Dir   string
	Stage *rehearsal.Stage
	// Selection limits what is counted. Earlier events of a session are still sent.
	Selection store.Selection
	// Progress is told how many events have been sent. Optional.
	Progress func(events int64)

	report   *Report
	notesDir string
	sent     int64
	// counted holds the events that are in the report, since a fork repeats its parent's.
	counted map[[3]string]bool
}

// Run replays every session, the oldest first.
func (r *Replay) Run(ctx context.Context) (*Report, error) {
	r.report, r.counted = newReport(), map[[3]string]bool{}
	sessions, err := findSessions(r.Dir, r.report)
	if err != nil {
		return nil, err
	}
	r.notesDir, err = os.MkdirTemp("", "guardian-transcripts-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(r.notesDir)

	for _, s := range sessions {
		if r.Selection.Session != "" && r.Selection.Session != s.id {
			continue
		}
		if err := r.runSession(ctx, toEvents(s.id, s.rows(r.report))); err != nil {
			return nil, err
		}
	}
	return r.report, nil
}

func (r *Replay) runSession(ctx context.Context, events []event) error {
	calls, stops := r.report.Calls, len(r.report.Stops)
	denied := map[string]bool{}
	for _, e := range events {
		if denied[e.CallID] {
			continue // it would have had no result
		}
		answer, objection, err := r.send(ctx, e)
		if err != nil {
			return err
		}
		decision, reason := readAnswer(answer, objection)
		if e.Name == callEvent && decision == acs.Deny {
			denied[e.CallID] = true
		}
		if r.counts(e) {
			r.report.add(e, decision, reason, objection)
		}
	}
	r.report.endSession(r.report.Calls-calls, len(r.report.Stops)-stops)
	return nil
}

// counts reports whether an event is selected, and has not been counted yet.
func (r *Replay) counts(e event) bool {
	since, until := r.Selection.Since, r.Selection.Until
	key := [3]string{e.Name, e.CallID, e.row.UUID}
	if r.counted[key] || e.row.Time.Before(since) || !until.IsZero() && !e.row.Time.Before(until) {
		return false
	}
	r.counted[key] = e.row.UUID != ""
	return true
}

// send runs the hook. It also returns the last of the Guardian's answers that was no allow.
func (r *Replay) send(ctx context.Context, e event) (_ hook.Answer, objection *rehearsal.Outcome, _ error) {
	stdin, err := json.Marshal(e, lenient)
	if err != nil {
		return hook.Answer{}, nil, err
	}
	if e.row.Time.Unix() > 0 {
		r.Stage.Now = e.row.Time
	}
	answer := hook.ClaudeCode.Run(ctx, bytes.NewReader(stdin), hook.Setup{
		Dir:      r.notesDir,
		Replayed: true,
		Client: func() (*acs.Client, error) {
			return r.Stage.Client(func(o *rehearsal.Outcome) { objection = o })
		},
	})
	r.sent++
	if r.Progress != nil {
		r.Progress(r.sent)
	}
	return answer, objection, ctx.Err()
}

// readAnswer returns what Claude Code would do about the hook's answer, and why.
func readAnswer(answer hook.Answer, objection *rehearsal.Outcome) (acs.Decision, string) {
	if answer.Code != 0 {
		return acs.Deny, answer.Stderr
	}
	doc, _ := acs.ReadDocument([]byte(answer.Stdout)) // silence allows
	said, specific := doc.View, doc.View.Get("hookSpecificOutput")
	if decision := specific.Get("permissionDecision").Text(); decision != "" {
		return acs.Decision(decision), specific.Get("permissionDecisionReason").Text()
	}
	reason := cmp.Or(said.Get("reason").Text(), said.Get("stopReason").Text())
	switch {
	case reason != "":
		return acs.Deny, reason
	case specific.IsZero():
		return acs.Allow, ""
	case objection != nil && objection.Result.Decision != acs.Modify:
		return acs.Deny, objection.Result.Reasoning // the output is withheld
	}
	return acs.Modify, ""
}
