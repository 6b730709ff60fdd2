package main

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/server"
	"github.com/guardian/guardian/internal/server/connect"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/simulate/bench"
	"github.com/guardian/guardian/internal/text/input"
	"github.com/guardian/guardian/pkg/acs"
)

const maxBenchSessions, maxBenchRate = 10_000, 1_000_000

func benchCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("bench [--tool NAME [--arg KEY=VALUE]... | --file FILE]", 0,
		"Measure a running Guardian under signed load")
	cmd.Long = cmd.Short + `.

Each session has a connection of its own, and sends the same step again and
again: a harmless shell command, unless another is given. Every answer is
checked, and one that fails makes the exit code 1. The steps stay in the log for
good, so use a store that you can throw away.

` + stepHelp
	cmd.Example = "  guardian bench --sessions 64\n" +
		"  guardian bench --rate 500 --duration 1m --tool refund --arg cents=900 --expect allow"
	load, f := bench.Load{Progress: showProgress}, cmd.Flags()
	f.IntVar(&load.Sessions, "sessions", 16, "how many sessions send at once")
	f.Float64Var(&load.Rate, "rate", 0,
		"steps a second, of all sessions together (default: each sends as soon as it has its answer)")
	f.Int64Var(&load.Steps, "steps", 0, "stop after measuring this many steps")
	durationFlag(cmd, &load.Duration, "duration", "10s", "measure for this `duration`")
	delayFlag(cmd, &load.Warmup, "warmup", "1s", "send for this `duration` before measuring")
	decisions := []acs.Decision{acs.Allow, acs.Modify, acs.Ask, acs.Defer, acs.Deny}
	expect := choiceFlag(cmd, "expect", "", "fail on any `decision` but this", decisions)
	step, to, asJSON := stepFlags(cmd), clientFlags(cmd, config), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case load.Sessions < 1 || load.Sessions > maxBenchSessions:
			return input.Errorf("--sessions must be from 1 to %d", maxBenchSessions)
		case load.Steps < 0 || load.Rate < 0 || load.Rate > maxBenchRate || math.IsNaN(load.Rate):
			return input.Errorf("--steps and --rate must be 0 or more, and --rate at most %d", maxBenchRate)
		case load.Steps > 0 && !f.Changed("duration"):
			load.Duration = 24 * time.Hour
		}
		if step.Tool == "" && step.File == "" && step.Args == nil {
			step.Tool, step.Args = "Bash", []string{"command=cd api && go test ./... -count=1 2>&1 | tail -n 20"}
		}
		message, client, err := to.ClientFor(step)
		if err != nil {
			return err
		}
		agent := &bench.Agent{Client: *client, Step: message, Offer: connect.OfferFor(message), Expect: *expect}
		server.CollectLessOften()
		report, err := bench.Run(cmd.Context(), load, agent.Open)
		clearProgress()
		if err != nil {
			return connect.Explain(err, "--url")
		}
		ok := report.Failed == 0 && report.Steps > 0
		return failUnless(ok, printAs(*asJSON, report, func() { printBench(load, report) }))
	}
	return cmd
}

func printBench(load bench.Load, r *bench.Report) {
	say("%s from %s in %.1f s: %.0f a second",
		count(r.Steps, "step"), count(r.Sessions, "session"), r.Seconds, r.PerSecond)
	if r.Steps > 0 {
		l := r.Latency
		say("latency in ms: p50 %.2f, p90 %.2f, p99 %.2f, p99.9 %.2f, max %.2f", l.P50, l.P90, l.P99, l.P999, l.Max)
		var decisions []string
		for _, decision := range slices.Sorted(maps.Keys(r.Decisions)) {
			decisions = append(decisions, fmt.Sprint(r.Decisions[decision], " ", decision))
		}
		say("decisions: %s", strings.Join(decisions, ", "))
	}
	switch {
	case r.Failed > 0:
		say("%s failed; the first: %s", count(r.Failed, "step"), r.FirstFailure)
	case r.Steps == 0:
		note("nothing was measured; raise --duration or --rate")
	case load.Rate > 0 && float64(r.Steps+1) < 0.95*load.Rate*r.Seconds:
		note("that is less than --rate; the Guardian is at its limit, or --sessions is too low")
	}
}
