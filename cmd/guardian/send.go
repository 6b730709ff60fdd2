package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/pkg/acs"
)

func sendCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "send (--tool NAME [--arg KEY=VALUE]... | --file FILE)",
		Short: "Send one signed step to a running Guardian",
		Long:  "Send one signed step to a running Guardian. It exits with 0 if the step may go ahead.\n\n" + stepHelp,
		Args:  cobra.NoArgs,
	}
	var step stepFlags
	var to clientFlags
	step.bind(cmd)
	to.bind(cmd)
	sessionID := cmd.Flags().String("session", "", "continue the session of this `id` (default: a new one)")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		message, err := step.message()
		if err != nil {
			return err
		}
		client, err := to.client(config)
		if err != nil {
			return err
		}
		session, err := client.Open(cmd.Context(), *sessionID, introduce(client, message))
		if err != nil {
			return withRemedy(err)
		}
		result, err := session.Send(cmd.Context(), message)
		if err != nil {
			return withRemedy(err)
		}
		if *asJSON {
			return cmp.Or(printJSON(struct {
				acs.Result `json:",inline"`
				SessionID  string `json:"session_id"`
			}{result, session.ID}), exitFor(result.Decision))
		}
		printResult(result)
		note("session %s", session.ID)
		return exitFor(result.Decision)
	}
	return cmd
}

// introduce names the client after the agent of a step, and returns an offer that covers the step.
func introduce(client *acs.Client, message acs.Message) (offer acs.ClientHello) {
	client.AgentID, _ = message.Metadata["agent_id"].(string)
	if _, version := acs.SplitMCP(message.Method); version != "" {
		offer.WrappedProtocols = []acs.WrappedProtocol{{Protocol: "MCP", Version: version}}
	}
	if !acs.HookOf(message.Method).Under(nil) {
		offer.Profiles = []string{acs.ProfileCore, acs.ProfileInspect, acs.ProfileInspectDynamic}
	}
	return offer
}
