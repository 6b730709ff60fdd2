package store

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// A SessionFilter picks the records that have all that it names, or their sessions.
type SessionFilter struct {
	Agent, Key, Tool string
	Rule             string // Rule is POLICY/ID, or only ID. See [Brief.Objections].
	Shadow           bool   // Shadow seeks Rule among the shadow rules that fired instead.
	Decision         acs.Decision
	Since, Until     time.Time
	State            string // State is the session's: "open", "ended", or "" for both.
}

// SessionParameters are the query parameters that make a [SessionFilter].
var SessionParameters = []string{"agent_id", "key_id", "tool", "rule", "mode", "decision", "since", "until", "state"}

// ParseSessionFilter reads the [SessionParameters]. White space around a value is
// left out. A time with no zone, as a browser sends it, is in UTC.
func ParseSessionFilter(query url.Values) (SessionFilter, error) {
	get := func(name string) string { return strings.TrimSpace(query.Get(name)) }
	f := SessionFilter{
		Agent: get("agent_id"), Key: get("key_id"), Tool: get("tool"), State: get("state"),
		Rule: get("rule"), Shadow: get("mode") == "shadow", Decision: acs.Decision(get("decision")),
	}
	switch {
	case !slices.Contains([]acs.Decision{"", acs.Allow, acs.Modify, acs.Ask, acs.Defer, acs.Deny}, f.Decision):
		return f, errors.New("decision must be allow, modify, ask, defer or deny")
	case !slices.Contains([]string{"", "open", "ended"}, f.State):
		return f, errors.New("state must be open or ended")
	case !slices.Contains([]string{"", "enforce", "shadow"}, get("mode")):
		return f, errors.New("mode must be enforce or shadow")
	}
	for name, t := range map[string]*time.Time{"since": &f.Since, "until": &f.Until} {
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
			if parsed, err := time.Parse(layout, get(name)); err == nil {
				*t = parsed
			}
		}
		if t.IsZero() && get(name) != "" {
			return f, fmt.Errorf("%s must be a time such as 2026-01-31T09:00:00Z, or a date", name)
		}
	}
	return f, nil
}

func (f SessionFilter) matches(b Brief) bool {
	is := func(want, got string) bool { return want == "" || want == strings.TrimSpace(got) }
	return is(f.Agent, b.AgentID) && is(f.Key, b.KeyID) && is(f.Tool, b.Tool) &&
		is(string(f.Decision), string(b.Decision)) && f.matchesRule(b) &&
		Selection{Since: f.Since, Until: f.Until}.Covers(b.Time)
}

// matchesRule takes a rule's name with or without its policy.
func (f SessionFilter) matchesRule(b Brief) bool {
	named := func(r auditchain.Rule) bool { return f.Rule == "" || f.Rule == r.Name() || f.Rule == r.ID }
	if f.Shadow {
		return slices.ContainsFunc(b.Rules, func(r auditchain.Rule) bool { return r.Shadow && named(r) })
	}
	return f.Rule == "" || slices.ContainsFunc(b.Objections(), named)
}

// Objections returns the rules that stopped a step, or that changed it if it went
// ahead. A rule that asked did neither to a call that was then let through.
func (b Brief) Objections() (rules []auditchain.Rule) {
	edited := b.Decision == acs.Modify || slices.Contains(b.ReasonCodes, "modify_unsupported")
	stopped := b.Decision != acs.Allow && b.Decision != acs.Modify
	for _, r := range b.Rules {
		edits, stops := r.Decision == acs.Modify, r.Decision != acs.Modify && r.Decision != acs.Allow
		if !r.Shadow && (edits && edited && b.Decision != acs.Allow || stops && stopped) {
			rules = append(rules, r)
		}
	}
	return rules
}

// A StepList is one page of steps.
type StepList struct {
	Steps []Brief
	Next  string // Next is the cursor of the next page, or "" after the last.
	// GaveUpAt is set if the page is short because the search got only that far back.
	GaveUpAt time.Time
}

// Steps lists the steps that a filter picks, the latest first. It leaves out the
// filter's State, which is a session's.
func (b Browser) Steps(ctx context.Context, f SessionFilter, page Page) (list StepList, err error) {
	from, err := strconv.ParseInt(page.After, 10, 64)
	if page.After == "" {
		from, err = b.c.lastBefore(ctx, f.Until)
	} else if err != nil {
		err = ErrCursor
	}
	if err != nil {
		return list, err
	}
	search := startSearch()
	for r, err := range b.Latest(ctx, from, f.Since) {
		if err != nil {
			return StepList{}, err
		}
		if !search.next() {
			list.Next, list.GaveUpAt = fmt.Sprint(r.ID), r.Time
			break
		}
		if r.Kind != auditchain.KindStep || !f.matches(r) {
			continue
		}
		if len(list.Steps) == page.Limit {
			list.Next = fmt.Sprint(r.ID)
			break
		}
		list.Steps = append(list.Steps, r)
	}
	return list, nil
}

// maxEffort is how many records one page of a list may read, and queryEffort is what
// a query counts for.
const maxEffort, queryEffort = 20_000, 10

// A search is the work on one page of a list.
type search struct {
	effort int
	// deadline ends a page sooner on a slow store, so that it is short and no error.
	deadline time.Time
}

func startSearch() *search { return &search{deadline: time.Now().Add(5 * time.Second)} }

// next counts a record, and reports whether the page may still look at it.
func (s *search) next() bool {
	s.effort++
	return s.effort == 1 || s.effort <= maxEffort && time.Now().Before(s.deadline)
}
