package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/door/admin"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/worddiff"
)

func pinsCommand(config *settings.Settings) *cobra.Command {
	return adminGroup(config, "pins", "Review the MCP tools that are new or have changed",
		pinsListCommand(config), pinsApproveCommand(config))
}

func pinsListCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("list", 0, "List the pins that await approval, each with its diff")
	query := stateQuery(cmd, store.Held, append([]store.PinState{store.Held}, store.PinStates...))
	return listFromAdmin(cmd, config, "pins", query, func(pins []admin.Pin) {
		printTable(pins, "ID STATE KEY SERVER WHAT FINDINGS", func(p admin.Pin) []any {
			return []any{p.ID, p.State, p.Holder, p.Server, p.Subject(), strings.Join(p.Findings, ",")}
		})
		for _, p := range pins {
			if p.State != store.Pinned {
				printDiff(p)
			}
		}
	})
}

func printDiff(p admin.Pin) {
	say("")
	say("%s: %s of %s", p.ID, p.Subject(), p.Server)
	diff := p.Diff()
	sayAny("  ", diff...)
	for _, line := range worddiff.Mark(diff) {
		for _, span := range line.Spans {
			if span.Changed {
				say("%s %q", map[string]string{"-": "words removed:", "+": "words added:  "}[line.Sign], span.Text)
			}
		}
	}
	for _, a := range p.Answers {
		did := map[bool]string{true: "kept the old", false: "approved a new"}[a.Kept]
		reason := cmp.Or(a.Reason, "no reason was given")
		say("%s %s definition at %s: %s", a.Approver, did, timestamp(a.AnsweredAt), reason)
	}
	say("to approve it:       guardian pins approve %s %s --seen %s", p.ID, p.Seen.Digest, p.Seen.Digest)
	if p.State == store.Changed {
		say("to keep the old one: guardian pins approve %s %s --seen %s", p.ID, p.Pinned.Digest, p.Seen.Digest)
	}
}

func pinsApproveCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("approve ID DIGEST", 2, "Pin the definition that has this digest")
	var approval admin.PinApproval
	reasonFlag(cmd, &approval.Reason)
	cmd.Flags().StringVar(&approval.Seen, "seen", "", "refuse unless what the server had last has this `digest`")
	cmd.PreRun = func(_ *cobra.Command, args []string) { approval.Digest = args[1] }
	return callAdmin(cmd, config, "pins/ID/approve", &approval, func(p store.Pin) {
		say("%s is pinned at %s: %s of %s", p.ID, p.Pinned.Digest, p.Subject(), p.Server)
	})
}
