package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/keyring"
	"github.com/guardian/guardian/internal/rehearsal"
	"github.com/guardian/guardian/internal/replay"
	"github.com/guardian/guardian/internal/settings"
	"github.com/guardian/guardian/internal/store"
)

func policyReplayCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{Use: "replay [PATH]...", Short: "Try a policy on stored history, and show what would flip"}
	selection, asJSON := selectionFlags(cmd), jsonFlag(cmd)
	strict := cmd.Flags().Bool("strict", false, "fail if any step flips")
	cmd.RunE = withStore(config, func(_ context.Context, s *store.Store, args []string) error {
		return onStage(config, func(ctx context.Context, stage *rehearsal.Stage) error {
			keys, _ := config.Keys().Keys(nil) // an auditor may have none; clients' abilities then go by platform
			stage.Keys = map[string]*keyring.Key{}
			for _, k := range keys {
				stage.Keys[k.ID] = k
			}
			show, done := progress()
			report, err := replay.Run(ctx, stage, s.InOrder(ctx, *selection), selection.Covers, show)
			if done(); err != nil {
				return err
			} else if report.Steps == 0 && selection.Session != "" {
				return fmt.Errorf("no step of the session %q is selected; see `guardian audit tail`", selection.Session)
			}
			if *asJSON {
				err = printJSON(report)
			} else {
				printReplay(report)
			}
			return verdict(!*strict || report.Flipped == 0, err)
		})(cmd, args)
	})
	return cmd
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
