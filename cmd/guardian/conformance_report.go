package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/guardian/guardian/conformance"
	"github.com/guardian/guardian/internal/text/inert"
	"github.com/guardian/guardian/internal/text/junit"
)

func printConformance(report *conformance.Report, verbose bool) {
	idsByRemark := map[string][]string{}
	musts := 0
	for _, r := range report.Results {
		if r.Status == conformance.Failed && r.Level == "MUST" {
			musts++
		}
		remark := outcome(r) + ": " + r.Detail
		switch {
		case r.Status == conformance.Failed || verbose:
			say("%s  %s/%s  %s", strings.ToUpper(outcome(r)), r.Set, r.ID, heading(r))
			sayAny("    ", details(r)...)
		case r.Detail != "":
			idsByRemark[remark] = append(idsByRemark[remark], r.ID)
		}
	}
	for _, remark := range slices.Sorted(maps.Keys(idsByRemark)) {
		if ids := idsByRemark[remark]; len(ids) > 3 {
			say("%s (%d cases)", remark, len(ids))
		} else {
			say("%s (%s)", remark, strings.Join(ids, ", "))
		}
	}

	say("")
	const columns = "SET PASSED OTHER-ANSWER NO-GUARDIAN FAILED NOT-APPLICABLE NOT-RUN"
	printTable(report.Sets, columns, func(t conformance.Tally) []any {
		return []any{t.Set, t.Passed, t.OtherAnswer, t.NoGuardian, t.Failed, t.NotApplicable, t.NotRun}
	})
	if musts > 0 {
		say("%s failed", count(musts, "MUST case"))
	} else {
		say("no MUST case failed")
	}
	if !report.KnownPolicy && report.OK {
		note("more cases run under the test policy: serve with --policy builtin:conformance, or see docs/conformance.md")
	}
}

func outcome(r conformance.Result) string {
	text := string(r.Status)
	if r.Caveat != "" {
		text = fmt.Sprintf("%s (%s)", r.Status, r.Caveat)
	}
	return strings.ReplaceAll(text, "_", " ")
}

func heading(r conformance.Result) string {
	if r.Clause == "" {
		return fmt.Sprintf("%s (%s)", r.Title, r.Level)
	}
	return fmt.Sprintf("%s (%s, %s)", r.Title, r.Level, r.Clause)
}

// details returns the lines that say why a case ended as it did.
func details(r conformance.Result) (lines []string) {
	if r.Detail != "" {
		lines = append(lines, r.Detail)
	}
	if r.Request != "" {
		lines = append(lines, "sent: "+r.Request)
	}
	if r.HTTPStatus != 0 {
		lines = append(lines, fmt.Sprintf("got HTTP %d: %s", r.HTTPStatus, r.Answer))
	} else if r.Answer != "" {
		lines = append(lines, "got: "+r.Answer)
	}
	return lines
}

func conformanceCases(report *conformance.Report) (cases []junit.Case) {
	for _, r := range report.Results {
		lines := details(r)
		for i := range lines {
			lines[i] = inert.Line(lines[i])
		}
		c := junit.Case{Suite: inert.Line(r.Set), Name: inert.Line(r.ID + ": " + heading(r))}
		text := strings.Join(lines, "\n")
		if r.Status == conformance.Failed {
			c.Failure = text
		} else if r.Status != conformance.Passed || r.Caveat != "" { // JUnit has no pass with a caveat
			c.Skipped = fmt.Sprintf("%s: %s", outcome(r), text)
		}
		cases = append(cases, c)
	}
	return cases
}
