package main

import (
	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/server/connect"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/pkg/acs"
)

const stepHelp = `An argument's value is read as JSON if it is JSON, and else as text: cents=900
is a number, and cents='"900"' is text. The file holds {"method": ..., "payload":
...}, a whole request envelope, or with --hook only a payload.`

// stepFlags returns the step that the flags of cmd will describe.
func stepFlags(cmd *cobra.Command) *connect.Step {
	s, f := new(connect.Step), cmd.Flags()
	f.StringVar(&s.Tool, "tool", "", "call the tool of this `name`")
	f.StringArrayVar(&s.Args, "arg", nil, "an argument of the call, as `KEY=VALUE`; repeat it for several")
	f.StringVar(&s.File, "file", "", "take any step from this JSON `file`, or - for standard input")
	f.StringVar(&s.Hook, "hook", "", "the `hook` whose payload the file holds, such as userMessage")
	f.StringVar(&s.Agent, "agent", "", "the agent's `id` (default: guardian-cli)")
	f.StringVar(&s.Cwd, "cwd", "", "the agent's working `folder` (default: this one)")
	return s
}

func sendCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("send (--tool NAME [--arg KEY=VALUE]... | --file FILE)", 0,
		"Send one signed step to a running Guardian")
	cmd.Long = cmd.Short + ". It exits with 0 if the step may go ahead.\n\n" + stepHelp
	step, to, asJSON := stepFlags(cmd), clientFlags(cmd, config), jsonFlag(cmd)
	sessionID := cmd.Flags().String("session", "", "continue the session of this `id` (default: a new one)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		message, client, err := to.ClientFor(step)
		if err != nil {
			return err
		}
		// An acs.Connection would retry a refusal, which is what this verb is there to show.
		session, err := client.Open(cmd.Context(), *sessionID, connect.OfferFor(message))
		if err != nil {
			return connect.Explain(err, "--url")
		}
		result, err := session.Send(cmd.Context(), message)
		if err != nil {
			return connect.Explain(err, "--url")
		}
		answer := struct {
			acs.Result `json:",inline"`
			SessionID  string `json:"session_id"`
		}{result, session.ID}
		return failUnless(mayProceed(result), printAs(*asJSON, answer, func() {
			printResult(result)
			note("session %s", session.ID)
		}))
	}
	return cmd
}

func mayProceed(result acs.Result) bool {
	return result.Decision == acs.Allow || result.Decision == acs.Modify
}

// printResult prints a decision for a person.
func printResult(result acs.Result) {
	say("%s%s", result.Decision, codeList(result.ReasonCodes))
	sayAny("  ", result.Reasoning)
	if result.Modifications != nil {
		modifications, _ := acs.Marshal(result.Modifications) // it came as JSON
		say("  %s", modifications)
	}
}
