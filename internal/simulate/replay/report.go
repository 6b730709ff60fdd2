package replay

import (
	"time"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// maxListed is how many steps of each kind a report lists. It counts them all.
const maxListed = 1000

// A Report says what a candidate policy would have done differently.
type Report struct {
	Steps        int            `json:"steps"`
	Unchanged    int            `json:"unchanged"`
	Flipped      int            `json:"flipped"`
	Unreplayable int            `json:"unreplayable"`
	ByRule       map[string]int `json:"by_rule"` // flips, by the rules behind them
	Flips        []Step         `json:"flips"`
	Skipped      []Step         `json:"cannot_be_replayed"`
}

// A Step is one that flips, or that cannot be replayed.
type Step struct {
	SessionID string       `json:"session_id"`
	Seq       int64        `json:"seq"`
	RequestID string       `json:"request_id"`
	Time      time.Time    `json:"time"`
	Hook      acs.Hook     `json:"hook"`
	Tool      string       `json:"tool,omitempty"`
	Was       acs.Decision `json:"was"`
	Now       acs.Decision `json:"now,omitempty"`
	Rules     []string     `json:"rules,omitempty"`
	Why       string       `json:"why,omitempty"` // Why says why it cannot be replayed.
}

func describe(was *auditchain.Receipt) Step {
	return Step{
		SessionID: was.SessionID, Seq: was.Seq, RequestID: was.RequestID, Time: was.Time,
		Hook: was.Hook, Tool: was.Tool, Was: was.Decision,
	}
}

// addDifferences counts as flips the differences that the policy on trial has caused.
func (r *Report) addDifferences(differences []difference) {
	for _, d := range differences {
		switch {
		case !d.afterGap || d.reproduced:
			r.flip(d.Step)
		case d.samePolicy && r.Flipped == 0:
			r.Unchanged++ // the same policy in the same state gives the same answer
		default:
			const why = "it may depend on earlier steps that are not stored whole; without them it gets "
			r.skip(d.Step, why+string(d.Now))
		}
	}
}

func (r *Report) flip(step Step) {
	for _, rule := range step.Rules {
		r.ByRule[rule]++
	}
	r.Flipped++
	if r.Flipped <= maxListed {
		r.Flips = append(r.Flips, step)
	}
}

func (r *Report) skip(step Step, why string) {
	step.Now, step.Rules, step.Why = "", nil, why
	r.Unreplayable++
	if r.Unreplayable <= maxListed {
		r.Skipped = append(r.Skipped, step)
	}
}

// decidingRules names the rules that decide a step now or, if none does, those that did.
func decidingRules(was, now *auditchain.Receipt) (rules []string) {
	for _, receipt := range []*auditchain.Receipt{now, was} {
		for _, rule := range receipt.Rules {
			if !rule.Shadow && rule.Decision == receipt.Decision {
				rules = append(rules, rule.Name())
			}
		}
		if rules != nil {
			return rules
		}
	}
	return []string{"(default)"}
}
