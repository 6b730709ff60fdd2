package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/server"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/simulate/rehearsal"
	"github.com/guardian/guardian/internal/simulate/replay"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/input"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// withRehearsal runs a verb on a private Guardian with the policy that it is about.
func withRehearsal(config *settings.Settings, run action[*rehearsal.Stage]) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		set, err := loadPolicy(cmd, config)
		if err != nil {
			return input.Invalid(err)
		}
		stage, err := rehearsal.Open(cmd.Context(), set, server.Self(config))
		if err != nil {
			return err
		}
		defer stage.Close()
		return run(cmd.Context(), stage, args)
	}
}

func policyEvalCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "eval [PATH]... (--tool NAME [--arg KEY=VALUE]... | --file FILE)",
		Short: "Explain one step: the rules that match, and the facts that they see",
		Long:  "Explain one step, with no server. It exits with 0 if the step may go ahead.\n\n" + stepHelp,
	}
	step, asJSON := stepFlags(cmd), jsonFlag(cmd)
	cmd.RunE = withRehearsal(config, func(ctx context.Context, stage *rehearsal.Stage, _ []string) error {
		message, err := step.Message()
		if err != nil {
			return err
		}
		o, err := stage.SendAlone(ctx, "eval", message)
		if err != nil {
			return input.Invalid(err)
		}
		facts, err := stage.Facts(ctx)
		if err != nil {
			return err
		}
		o.Result.ChainHash, o.Result.PolicyData = "", acs.Value{} // they belong to a throwaway store
		explanation := struct {
			acs.Result `json:",inline"`
			Rules      []auditchain.Rule `json:"rules"`
			Facts      acs.Value         `json:"facts,omitzero"`
		}{o.Result, o.Receipt.Rules, facts}
		return failUnless(mayProceed(o.Result), printAs(*asJSON, explanation, func() {
			printResult(o.Result)
			printExplanation(o.Receipt, facts)
		}))
	})
	return cmd
}

func printExplanation(receipt *auditchain.Receipt, facts acs.Value) {
	say("rules: %d applied, %d matched", receipt.RulesEvaluated, len(receipt.Rules))
	for _, rule := range receipt.Rules {
		line := fmt.Sprintf("  %-6s %s", rule.Decision, rule.Name())
		if rule.Shadow {
			line += " (shadow)"
		}
		if rule.Failure != "" {
			line += " failed: " + rule.Failure
		}
		say("%s", line)
	}
	say("facts:")
	for name, fact := range facts.Members() {
		objects := 0
		for i, element := range fact.Elements() {
			if element.Kind() == acs.Object {
				objects++
				say("  %s[%d] = %s", name, i, element)
			}
		}
		if objects == 0 {
			say("  %s = %s", name, fact)
		}
	}
}

func policyRateCommand(config *settings.Settings) *cobra.Command {
	cmd := policyVerb("rate [PATH]... --file FILE", "Count how many shell commands in a file a policy would stop")
	file := cmd.Flags().String("file", "",
		"a JSON Lines `file` with a \"command\", and perhaps a \"cwd\", on each line, or - for standard input")
	asJSON := jsonFlag(cmd)
	cmd.RunE = withRehearsal(config, func(ctx context.Context, stage *rehearsal.Stage, _ []string) error {
		if *file == "" {
			return input.Errorf("give the commands with --file FILE")
		}
		total, decisions := 0, map[acs.Decision]int{acs.Allow: 0, acs.Ask: 0, acs.Deny: 0}
		err := stage.SendCommands(ctx, *file, func(line int, command string, r acs.Result) {
			total++
			decisions[r.Decision]++
			if r.Decision != acs.Allow && !*asJSON {
				say("%d: %s %v %.200s", line, r.Decision, r.ReasonCodes, command)
			}
		})
		if err != nil {
			return err
		}
		return printAs(*asJSON, decisions, func() {
			for _, decision := range slices.Sorted(maps.Keys(decisions)) {
				n := decisions[decision]
				say("%-6s %d of %d (%.1f%%)", decision, n, total, 100*float64(n)/float64(max(total, 1)))
			}
		})
	})
	return cmd
}

func policyReplayCommand(config *settings.Settings) *cobra.Command {
	cmd := policyVerb("replay [PATH]...", "Try a policy on stored history, and show what would flip")
	selection, asJSON := selectionFlags(cmd), jsonFlag(cmd)
	strict := cmd.Flags().Bool("strict", false, "fail if any step flips, or if none could be checked")
	cmd.RunE = withStore(config, func(ctx context.Context, s *store.Store, _ []string) error {
		set, err := loadPolicy(cmd, config)
		if err != nil {
			return input.Invalid(err)
		}
		keys, _ := config.Keys().Keys(nil) // an auditor may have none
		trial := replay.Trial{Store: s, Selection: *selection, Policy: set, Progress: showProgress}
		trial.Self, trial.Keys = server.Self(config), keys
		report, err := trial.Run(ctx)
		clearProgress()
		if err != nil {
			return err
		}
		if report.Steps == 0 && selection.Session != "" {
			return fmt.Errorf("no step of the session %q is selected; see `guardian audit tail`", selection.Session)
		}
		err = printAs(*asJSON, report, func() { printReplay(report) })
		if err != nil || !*strict {
			return err
		}
		return checkStrictly(report)
	})
	addTranscriptsFlag(cmd, config, selection, asJSON, strict)
	return cmd
}

// checkStrictly fails if a step flips, or if the report shows nothing either way.
func checkStrictly(report *replay.Report) error {
	switch report.Steps {
	case 0:
		return errors.New("nothing was checked, because no step is selected; check the store, --since and --until")
	case report.Unreplayable:
		return errors.New("nothing was checked, because no selected step can be replayed; select steps whose payloads are stored")
	}
	return failUnless(report.Flipped == 0, nil)
}

func printReplay(report *replay.Report) {
	for _, s := range report.Flips {
		say("%s #%d  %s %s: %s -> %s (%s)",
			s.SessionID, s.Seq, s.Hook, s.Tool, s.Was, s.Now, strings.Join(s.Rules, ", "))
	}
	for _, s := range report.Skipped {
		say("%s #%d  %s %s: cannot be replayed, because %s", s.SessionID, s.Seq, s.Hook, s.Tool, s.Why)
	}
	if unlisted := report.Flipped + report.Unreplayable - len(report.Flips) - len(report.Skipped); unlisted > 0 {
		say("and %d more; narrow the replay with --session, --since or --until", unlisted)
	}
	for _, rule := range slices.Sorted(maps.Keys(report.ByRule)) {
		say("%s: %s", rule, count(report.ByRule[rule], "flip"))
	}
	say("%s: %s, %d unchanged, %d cannot be replayed",
		count(report.Steps, "step"), count(report.Flipped, "flip"), report.Unchanged, report.Unreplayable)
}
