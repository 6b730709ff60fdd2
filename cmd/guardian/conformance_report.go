package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/guardian/guardian/conformance"
	"github.com/guardian/guardian/internal/inert"
	"github.com/guardian/guardian/internal/junit"
)

func printConformance(report *conformance.Report, verbose bool) error {
	statuses := []conformance.Status{conformance.Passed, conformance.Failed, conformance.NotApplicable, conformance.NotRun}
	var sets, remarks []string
	tally, remarked := map[string]map[conformance.Status]int{}, map[string][]string{}
	musts := 0
	for _, r := range report.Results {
		if tally[r.Set] == nil {
			sets, tally[r.Set] = append(sets, r.Set), map[conformance.Status]int{}
		}
		tally[r.Set][r.Status]++
		if r.Status == conformance.Failed && r.Level == "MUST" {
			musts++
		}
		switch remark := fmt.Sprintf("%s: %s", r.Status, r.Detail); {
		case r.Status == conformance.Failed || verbose:
			say("%s  %s/%s  %s", strings.ToUpper(string(r.Status)), r.Set, r.ID, heading(r))
			for _, line := range evidence(r) {
				say("    %s", line)
			}
		case r.Detail != "":
			if remarked[remark] = append(remarked[remark], r.ID); len(remarked[remark]) == 1 {
				remarks = append(remarks, remark)
			}
		}
	}
	for _, remark := range slices.Sorted(slices.Values(remarks)) {
		if ids := remarked[remark]; len(ids) > 3 {
			say("%s (%d cases)", remark, len(ids))
		} else {
			say("%s (%s)", remark, strings.Join(ids, ", "))
		}
	}

	var rows [][]string
	for _, set := range sets {
		row := []string{set}
		for _, status := range statuses {
			row = append(row, fmt.Sprint(tally[set][status]))
		}
		rows = append(rows, row)
	}
	say("")
	err := printTable("SET PASSED FAILED NOT-APPLICABLE NOT-RUN", rows)
	if musts > 0 {
		say("%s failed", count(musts, "MUST case"))
	} else {
		say("no MUST case failed")
	}
	if !report.KnownPolicy && report.OK {
		note("more cases run under the test policy: serve with --policy builtin:conformance, or see docs/conformance.md")
	}
	return err
}

func heading(r conformance.Result) string {
	if r.Clause == "" {
		return fmt.Sprintf("%s (%s)", r.Title, r.Level)
	}
	return fmt.Sprintf("%s (%s, %s)", r.Title, r.Level, r.Clause)
}

// evidence returns the lines that say why a case ended as it did.
func evidence(r conformance.Result) (lines []string) {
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

func junitCases(report *conformance.Report) (cases []junit.Case) {
	for _, r := range report.Results {
		lines := evidence(r)
		for i := range lines {
			lines[i] = inert.Line(lines[i])
		}
		c, text := junit.Case{Suite: inert.Line(r.Set), Name: inert.Line(r.ID + ": " + heading(r))}, strings.Join(lines, "\n")
		if r.Status == conformance.Failed {
			c.Failure = text
		} else if r.Status != conformance.Passed {
			c.Skipped = fmt.Sprintf("%s: %s", r.Status, text)
		}
		cases = append(cases, c)
	}
	return cases
}
