package history

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/internal/simulate/rehearsal"
	"github.com/guardian/guardian/pkg/acs"
)

// A Report says where a policy would have interrupted the sessions.
type Report struct {
	Sessions    int     `json:"sessions"` // those with a call or a stop
	Interrupted int     `json:"sessions_interrupted"`
	Calls       int     `json:"calls"`
	Rate        float64 `json:"stops_in_100_calls"`
	// Modified counts the inputs and outputs that were changed, which interrupts nobody.
	Modified int            `json:"modified"`
	ByRule   map[string]int `json:"by_rule"`
	Stops    []Stop         `json:"stops"`

	SkippedFiles map[string]string `json:"skipped_files"` // why, by path
	SkippedLines map[string]int    `json:"skipped_lines"` // how many, by path
}

// A Stop is an ask or a denial. Its texts have their secrets masked.
type Stop struct {
	SessionID string       `json:"session_id"`
	File      string       `json:"file"`
	Line      int          `json:"line"`
	Time      time.Time    `json:"time"`
	Event     string       `json:"event"`
	Decision  acs.Decision `json:"decision"`
	Rules     []string     `json:"rules"`
	Reason    string       `json:"reason"`
	Cwd       string       `json:"cwd,omitzero"`
	Tool      string       `json:"tool,omitzero"`
	// Call is the start of the command or the arguments. It is empty for a prompt.
	Call string `json:"call,omitzero"`
}

func newReport() *Report {
	return &Report{
		ByRule:       map[string]int{},
		SkippedFiles: map[string]string{},
		SkippedLines: map[string]int{},
	}
}

func (r *Report) skipFile(path string, why error) { r.SkippedFiles[path] = why.Error() }

func (r *Report) add(e event, decision acs.Decision, reason string, objection *rehearsal.Outcome) {
	if e.Name == callEvent {
		r.Calls++
	}
	if decision == acs.Modify {
		r.Modified++
	}
	if decision != acs.Ask && decision != acs.Deny {
		return
	}
	stop := Stop{
		SessionID: e.SessionID, File: e.row.file, Line: e.row.line, Time: e.row.Time,
		Event: e.Name, Decision: decision, Rules: decidingRules(objection), Reason: excerpt(reason),
		Cwd: excerpt(e.Cwd), Tool: excerpt(e.Tool), Call: describeCall(e.Input),
	}
	for _, rule := range stop.Rules {
		r.ByRule[rule]++
	}
	r.Stops = append(r.Stops, stop)
}

func (r *Report) endSession(calls, stops int) {
	if calls+stops > 0 {
		r.Sessions++
	}
	if stops > 0 {
		r.Interrupted++
	}
	r.Rate = 100 * float64(len(r.Stops)) / float64(max(r.Calls, 1))
}

// decidingRules names the rules behind an objection, or else its codes in brackets.
func decidingRules(o *rehearsal.Outcome) (rules []string) {
	if o == nil || o.Receipt == nil {
		return []string{"(hook)"}
	}
	for _, rule := range o.Receipt.Rules {
		if !rule.Shadow && rule.Decision == o.Receipt.Decision {
			rules = append(rules, rule.Name())
		}
	}
	if rules == nil {
		return []string{"(" + cmp.Or(strings.Join(o.Result.ReasonCodes, ", "), "default") + ")"}
	}
	return rules
}

// describeCall returns a call's command, or else its arguments as NAME=VALUE.
func describeCall(input []byte) string {
	doc, _ := acs.ReadDocument(input) // a prompt has none
	if command := doc.View.Get("command").Text(); command != "" {
		return excerpt(command)
	}
	var arguments []string
	for name, value := range doc.View.Members() {
		text := secret.Mask(name + "=" + cmp.Or(value.Text(), value.String()))
		arguments = append(arguments, fmt.Sprintf("%.200s", text))
	}
	return excerpt(strings.Join(arguments, " "))
}

// excerpt masks a text before it cuts it, since half a secret is not recognised.
func excerpt(text string) string {
	return fmt.Sprintf("%.2000s", strings.ToValidUTF8(secret.Mask(text), "\uFFFD"))
}
