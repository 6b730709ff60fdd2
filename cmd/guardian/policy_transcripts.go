package main

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/door/host/history"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/simulate/rehearsal"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/input"
)

// addTranscriptsFlag lets `policy replay` read Claude Code's transcripts in place of the store.
func addTranscriptsFlag(cmd *cobra.Command, config *settings.Settings, only *store.Selection, asJSON, strict *bool) {
	dir := cmd.Flags().String("transcripts", "",
		"show what would be stopped in the Claude Code transcripts in this `folder`, such as ~/.claude/projects")
	replayStore := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !cmd.Flags().Changed("transcripts") {
			return replayStore(cmd, args)
		}
		if *dir == "" {
			return input.Errorf("give --transcripts a folder, such as ~/.claude/projects")
		}
		// The report is printed once the stage is gone, since a closed pipe ends the process.
		var report *history.Report
		err := withRehearsal(config, func(ctx context.Context, stage *rehearsal.Stage, _ []string) (err error) {
			defer clearProgress()
			replay := history.Replay{Dir: *dir, Stage: stage, Selection: *only, Progress: showProgress}
			report, err = replay.Run(ctx)
			return err
		})(cmd, args)
		if err != nil {
			return err
		}
		noteSkipped(report)
		if report.Sessions == 0 {
			return input.Errorf("found no tool call of Claude Code in %s; "+
				"give a folder such as ~/.claude/projects, and check --session, --since and --until", *dir)
		}
		err = printAs(*asJSON, report, func() { printStops(report) })
		return failUnless(!*strict || len(report.Stops) == 0, err)
	}
}

func noteSkipped(report *history.Report) {
	for _, path := range slices.Sorted(maps.Keys(report.SkippedFiles)) {
		note("skipped %s: %s", path, report.SkippedFiles[path])
	}
	for _, path := range slices.Sorted(maps.Keys(report.SkippedLines)) {
		note("skipped %s of %s: cut short, or in another format", count(report.SkippedLines[path], "line"), path)
	}
}

func printStops(report *history.Report) {
	session := ""
	for _, s := range report.Stops {
		if s.SessionID != session {
			session = s.SessionID
			say("session %s, %s, in %s", session, timestamp(s.Time), s.Cwd)
		}
		subject := s.Event
		if s.Tool != "" {
			subject = s.Tool + ": " + s.Call
		}
		if strings.HasPrefix(s.Event, "PostTool") {
			subject = "the output of " + subject
		}
		say("  %-4s %s  %.200s", s.Decision, strings.Join(s.Rules, ", "), subject)
	}
	if session != "" {
		say("")
	}
	mostFirst := func(a, b string) int { return cmp.Or(report.ByRule[b]-report.ByRule[a], cmp.Compare(a, b)) }
	for _, rule := range slices.SortedFunc(maps.Keys(report.ByRule), mostFirst) {
		say("%s: %s", rule, count(report.ByRule[rule], "stop"))
	}
	if report.Modified > 0 {
		say("%s changed without a stop, as when a secret is masked", count(report.Modified, "step"))
	}
	say("%s in %s (%.2f in 100); %d of %s interrupted", count(len(report.Stops), "stop"),
		count(report.Calls, "call"), report.Rate, report.Interrupted, count(report.Sessions, "session"))
}
