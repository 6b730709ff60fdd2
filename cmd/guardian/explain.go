package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/decide/approval"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/server/stops"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
)

func explainCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [ID]",
		Short: "Show the latest stop, or the one named: the call, the rule and the ways on",
		Args:  cobra.MaximumNArgs(1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = withStops(config, func(ctx context.Context, folder stops.Folder, _ []string) error {
		stop, err := folder.Explain(ctx, cmd.Flags().Arg(0))
		if err != nil {
			return err
		}
		return printAs(*asJSON, stop, func() { printStop(stop) })
	})
	return cmd
}

func allowCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "allow [ID] --once|--session|--always",
		Short: "Lift an ask of the local Guardian",
		Args:  cobra.MaximumNArgs(1),
	}
	cmd.Long = cmd.Short + ". It lifts no denial.\n\n" +
		"With no ID it acts on the stop that `guardian explain` last showed."
	asJSON := jsonFlag(cmd)
	given := map[approval.Scope]*bool{}
	for _, scope := range approval.Scopes {
		given[scope] = cmd.Flags().Bool(string(scope), false, stops.Effects[scope])
	}
	var scopes []approval.Scope
	cmd.PreRunE = func(*cobra.Command, []string) error {
		for scope, isGiven := range given {
			if *isGiven {
				scopes = append(scopes, scope)
			}
		}
		if len(scopes) != 1 {
			return misuse(cmd, "give exactly one of --once, --session and --always")
		}
		return stops.CheckLocal(cmd.Context(), config)
	}
	cmd.RunE = withStops(config, func(ctx context.Context, folder stops.Folder, _ []string) (err error) {
		id := cmd.Flags().Arg(0)
		if strings.TrimSpace(id) == "" {
			if id, err = folder.Shown(); err != nil {
				return err
			}
		}
		lift, err := folder.Lift(ctx, id, scopes[0])
		if err != nil {
			return err
		}
		return printAs(*asJSON, lift, func() { printLift(lift) })
	})
	return cmd
}

// withStops runs a verb on the stops of the local Guardian.
func withStops(config *settings.Settings, run action[stops.Folder]) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		folder, err := stops.Open(cmd.Context(), config)
		if errors.Is(err, fs.ErrNotExist) {
			return stops.ErrNone
		}
		if err != nil {
			return err
		}
		defer folder.Store.Close()
		return run(cmd.Context(), folder, args)
	}
}

var stopVerbs = map[acs.Decision]string{acs.Ask: "asked about", acs.Deny: "denied", acs.Defer: "deferred"}

var askStates = map[store.ApprovalState]string{
	store.Pending:         "nobody has said yes",
	store.Expired:         "no yes was used in time",
	store.Approved:        "it is approved, and passes when the agent tries again",
	store.Used:            "it was approved, and has been let through",
	store.ApprovedLocally: "you said yes, and it has run",
	store.RanUnapproved:   "it has run without an approval",
	store.Denied:          "an approver has refused it",
	store.Revoked:         "its key has been revoked",
}

func printStop(stop *stops.Stop) {
	say("Guardian %s this %s of %s at %s.",
		stopVerbs[stop.Decision], stepNoun(stop.Hook), stop.Agent, stop.Time.Local().Format(time.DateTime))
	say("")
	printCall(stop)
	sayAny("  rule:     ", cmp.Or(strings.Join(stop.Rules, ", "), strings.Join(stop.ReasonCodes, ", ")))
	sayAny("  why:      ", stop.Reason)
	sayAny("  state:    ", askStates[stop.State])
	say("  session:  %s", stop.SessionID)
	say("  id:       %s", stop.ID)
	say("")
	say("Ways on:")
	for _, way := range stop.Ways {
		if way.Command != "" {
			say("  %s", way.Command)
			say("      %s", way.Text)
		} else {
			say("  %s", way.Text)
		}
		sayIndented("        ", way.YAML)
	}
}

func stepNoun(hook acs.Hook) string {
	nouns := map[acs.Hook]string{acs.ToolCallRequest: "call", acs.ToolCallResult: "result", acs.UserMessage: "prompt"}
	return cmp.Or(nouns[hook], "step ("+string(hook)+")")
}

// printCall prints a command whole, since its end may be what matters, and other arguments in part.
func printCall(stop *stops.Stop) {
	sayAny("  tool:     ", stop.Tool)
	for name, value := range stop.Arguments.Members() {
		text := cmp.Or(value.Text(), value.String())
		if name == "command" {
			say("  command:  %s", text)
		} else {
			say("  argument: %s = %s", redact.Clip(name, redact.ShortText), redact.Clip(text, redact.LongText))
		}
	}
	if stop.Arguments.IsZero() {
		sayAny("  target:   ", stop.Target)
	}
	sayAny("  in:       ", stop.Dir)
}

func printLift(lift *stops.Lift) {
	switch lift.Scope {
	case approval.Once:
		say("Allowed once (%s):", lift.Stop.ID)
	case approval.Session:
		say("Allowed for the rest of the session (%s):", lift.Stop.ID)
	case approval.Always:
		say("Allowed always, in this project (%s):", lift.Stop.ID)
	}
	printCall(lift.Stop)
	if lift.File != "" {
		say("%s now has this, which you can edit or delete:", lift.File)
		for _, x := range lift.Exceptions {
			sayIndented("  ", x.String())
		}
	}
	if lift.Stop.State == store.Approved {
		say("Tell the agent to try again.")
	}
}

func sayIndented(indent, text string) {
	for line := range strings.Lines(text) {
		say("%s%s", indent, strings.TrimSuffix(line, "\n"))
	}
}
