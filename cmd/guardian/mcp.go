package main

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/door/mcpproxy"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/text/input"
	"github.com/guardian/guardian/pkg/acs"
)

func mcpCommand(config *settings.Settings) *cobra.Command {
	cmd := standalone(&cobra.Command{
		Use:     "mcp [flags] -- COMMAND...",
		Short:   "Run an MCP server on stdio, and ask a Guardian about each message",
		Example: "  guardian mcp --name files -- npx -y @modelcontextprotocol/server-filesystem ~/notes",
		Args:    cobra.MinimumNArgs(1),
	})
	cmd.Flags().SetInterspersed(false) // the server's flags are its own
	to := clientFlags(cmd, config)
	name := cmd.Flags().String("name", "", "the `name` under which the server is pinned (default: from the command)")
	agent := cmd.Flags().String("agent", "", "the agent `id` to send (default: mcp:NAME)")
	cmd.RunE = func(cmd *cobra.Command, command []string) error {
		// A client may pass on no HOME, and with a key at hand no data folder is needed.
		if _, err := settings.DefaultDataDir(os.Getenv); err != nil && os.Getenv("ACS_HMAC_SECRET") != "" {
			config.DataDir = cmp.Or(config.DataDir, os.DevNull)
		}
		if err := config.Resolve(os.Getenv); err != nil {
			return input.Invalid(err)
		}
		if _, _, err := to.Endpoint(); err != nil {
			return err
		}
		proxy := mcpproxy.Config{Name: cmp.Or(*name, mcpproxy.NameOf(command)), Command: command, Log: os.Stderr}
		dir, _ := os.Getwd() // without it, relative paths are judged as they stand
		proxy.Connect = func() (*acs.Client, error) {
			client, err := to.Client()
			if err != nil {
				return nil, err
			}
			client.AgentID = cmp.Or(*agent, "mcp:"+proxy.Name)
			client.Metadata = map[string]any{"platform": "guardian-mcp", "cwd": dir}
			return client, nil
		}
		code, err := mcpproxy.Run(cmd.Context(), proxy)
		if err != nil {
			return input.Errorf("the server cannot be started (%w); check the command after --", err)
		}
		if code != 0 {
			return exitStatus(code)
		}
		return nil
	}
	return cmd
}
