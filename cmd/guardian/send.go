package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/settings"
	"github.com/guardian/guardian/pkg/acs"
)

// clientFlags say which Guardian a verb talks to, and with which key.
type clientFlags struct{ url, key string }

func (c *clientFlags) bind(cmd *cobra.Command) {
	cmd.Flags().StringVar(&c.url, "url", "", "the Guardian's `URL` (default: ACS_GUARDIAN_URL, else where serve listens)")
	cmd.Flags().StringVar(&c.key, "key", "", "sign with the key of this `id` from the data folder")
}

func (c *clientFlags) client(config *settings.Settings) (*acs.Client, error) {
	key, err := config.Keys().ForClient(c.key, config.Key)
	if err != nil {
		return nil, badInput(err)
	}
	return &acs.Client{URL: cmp.Or(c.url, os.Getenv("ACS_GUARDIAN_URL"), config.URL(config.Listen)+"/acs"), Key: key.Wire()}, nil
}

// withRemedy adds one to a failure to connect.
func withRemedy(err error) error {
	if _, ok := errors.AsType[*net.OpError](err); ok {
		return fmt.Errorf("%w\nstart the Guardian with `guardian serve`, or say where it is with --url", err)
	}
	return err
}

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
		client.Metadata = map[string]any{"agent_id": message.Metadata["agent_id"]}
		session, err := client.Open(cmd.Context(), *sessionID, acs.ClientHello{})
		if err != nil {
			return withRemedy(err)
		}
		result, err := session.Send(cmd.Context(), message)
		if err != nil {
			return err
		}
		if *asJSON {
			return cmp.Or(printJSON(result), exitFor(result.Decision))
		}
		printResult(result)
		note("session %s", session.ID)
		return exitFor(result.Decision)
	}
	return cmd
}
