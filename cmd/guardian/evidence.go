package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/report/evidence"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/text/inert"
	"github.com/guardian/guardian/internal/text/junit"
)

func evidenceCommand(config *settings.Settings) *cobra.Command {
	return group("evidence", "Prove that what happened is what was allowed", evidenceCheckCommand(config))
}

func evidenceCheckCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("check", 0, "Hold results and effects to their decisions, in the store or an export")
	cmd.Long = cmd.Short + `. Gate 1 asks
whether the stages and links are complete, and gate 2 whether the invariants hold.
It exits with 1 if either fails.`
	cmd.Example = "  guardian evidence check --since 24h --junit evidence.xml\n" +
		"  guardian audit export | guardian evidence check --file -"
	selection, log, output := selectionFlags(cmd), logFlags(cmd), checkFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		v, err := audit.NewVerifier(config.Keys(), log.checkpoint, log.keys)
		if err != nil {
			return err
		}
		verify := func(v audit.Verifier) (*audit.Report, error) { return log.verify(cmd, config, v) }
		report, err := evidence.Run(cmd.Context(), *selection, v, verify)
		if err != nil {
			return err
		}
		return failUnless(report.OK, output.print(report, evidenceCases(report), func() { printEvidence(report) }))
	}
	return cmd
}

func printEvidence(report *evidence.Report) {
	for _, v := range report.Violations {
		say("gate %d: %s", v.Gate, violationTitle(v))
		say("    %s", v.Detail)
	}
	for _, gate := range report.Gates {
		if gate.OK {
			say("gate %d, %s: ok", gate.Number, gate.Name)
		} else {
			say("gate %d, %s: failed with %s", gate.Number, gate.Name, count(gate.Violations, "violation"))
		}
	}
	say("checked %s, %s and %s",
		count(report.Calls, "call"), count(report.Results, "result"), count(report.Effects, "effect"))
	sayAny("note: ", report.Unproven...)
}

func violationTitle(v evidence.Violation) string {
	parts := []string{fmt.Sprintf("%s (%s)", v.Name, v.Family)}
	for _, part := range [][2]string{
		{"stage", string(v.Stage)}, {"session", v.SessionID}, {"request", v.RequestID},
		{"tool", v.Tool}, {"sink", v.Sink}, {"effect", v.EffectID},
	} {
		if part[1] != "" {
			parts = append(parts, part[0]+" "+part[1])
		}
	}
	return strings.Join(parts, ", ")
}

// evidenceCases has a case for each violation, and one for a gate that passed.
func evidenceCases(report *evidence.Report) (cases []junit.Case) {
	for _, gate := range report.Gates {
		suite := fmt.Sprintf("gate %d: %s", gate.Number, gate.Name)
		if gate.OK {
			cases = append(cases, junit.Case{Suite: suite, Name: gate.Name})
		}
		for _, v := range report.Violations {
			if v.Gate == gate.Number {
				name := inert.Line(violationTitle(v))
				cases = append(cases, junit.Case{Suite: suite, Name: name, Failure: inert.Line(v.Detail)})
			}
		}
	}
	return cases
}
