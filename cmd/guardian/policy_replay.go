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
	"github.com/guardian/guardian/internal/simulate/replay"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/policy"
)

func policyReplayCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{Use: "replay [PATH]...", Short: "Try a policy on stored history, and show what would flip"}
	selection, asJSON := selectionFlags(cmd), jsonFlag(cmd)
	strict := cmd.Flags().Bool("strict", false, "fail if any step flips, or if none could be checked")
	cmd.RunE = withStore(config, func(ctx context.Context, s *store.Store, args []string) error {
		set, err := policy.Load(sources(cmd, config, args)...)
		if err != nil {
			return badInput(err)
		}
		keys, _ := config.Keys().Keys(nil) // an auditor may have none
		show, done := progress()
		trial := replay.Trial{
			Store: s, Selection: *selection, Policy: set, Self: server.Self(config), Keys: keys, Progress: show,
		}
		report, err := trial.Run(ctx)
		done()
		if err != nil {
			return err
		}
		if report.Steps == 0 && selection.Session != "" {
			return fmt.Errorf("no step of the session %q is selected; see `guardian audit tail`", selection.Session)
		}
		if *asJSON {
			err = printJSON(report)
		} else {
			printReplay(report)
		}
		if err != nil || !*strict {
			return err
		}
		return checkStrictly(report)
	})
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
	return verdict(report.Flipped == 0, nil)
}

func printReplay(report *replay.Report) {
	for _, s := range report.Flips {
		say("%s #%d  %s %s: %s -> %s (%s)", s.SessionID, s.Seq, s.Hook, s.Tool, s.Was, s.Now, strings.Join(s.Rules, ", "))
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
	say("%s: %s, %d unchanged, %d cannot be replayed", count(report.Steps, "step"), count(report.Flipped, "flip"), report.Unchanged, report.Unreplayable)
}
