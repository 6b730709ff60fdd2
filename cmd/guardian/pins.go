package main

import (
	"cmp"
	"context"
	"net/url"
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
	state := stateFlag(cmd, store.Held, append([]store.PinState{store.Held}, store.PinStates...)...)
	asJSON := jsonFlag(cmd)
	cmd.RunE = withAdmin(config, func(ctx context.Context, c *admin.Client, _ []string) error {
		pins, err := admin.All[admin.Pin](ctx, c, "pins", url.Values{"state": state()})
		if err != nil {
			return err
		}
		err = printList(pins, *asJSON, "ID STATE KEY SERVER WHAT FINDINGS", func(p admin.Pin) []string {
			return []string{p.ID, string(p.State), p.Holder, p.Server, p.Subject(), strings.Join(p.Findings, ",")}
		})
		for _, p := range pins {
			if p.State != store.Pinned && !*asJSON {
				printDiff(p)
			}
		}
		return err
	})
	return cmd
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
	asJSON := jsonFlag(cmd)
	cmd.RunE = withAdmin(config, func(ctx context.Context, c *admin.Client, args []string) error {
		approval.Digest = args[1]
		var p store.Pin
		if err := c.Do(ctx, "pins/"+url.PathEscape(args[0])+"/approve", approval, &p); err != nil {
			return err
		}
		return printAs(*asJSON, p, func() {
			say("%s is pinned at %s: %s of %s", p.ID, p.Pinned.Digest, p.Subject(), p.Server)
		})
	})
	return cmd
}
