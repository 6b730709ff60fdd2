package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/door/host/hook"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/server/stops"
	"github.com/guardian/guardian/internal/text/input"
	"github.com/guardian/guardian/pkg/acs"
)

func hookCommand(config *settings.Settings) *cobra.Command {
	cmd := standalone(hostCommand("hook", "Answer one event of a coding agent, read from standard input"))
	to := clientFlags(cmd, config)
	// Bad flags and settings get the host's own answer too, since its
	// reading of an exit code depends on the event.
	run := func(cmd *cobra.Command, problem error) error {
		host, err := findHost(cmd.Flags().Arg(0))
		if err != nil {
			return cmp.Or(input.Invalid(problem), err)
		}
		problem = cmp.Or(problem, config.ResolveForHook(to.IsLocal()))
		answer := host.Run(cmd.Context(), os.Stdin, hook.Setup{
			Dir: filepath.Join(config.DataDir, "hook"),
			Commands: func(ctx context.Context, requestID string) (commands hook.Commands) {
				if to.IsLocal() {
					commands.Explain, commands.Allow = stops.Commands(ctx, config, requestID)
				}
				return commands
			},
			Client: func() (*acs.Client, error) {
				if problem != nil {
					return nil, problem
				}
				client, err := to.HookClient(cmd.Context())
				if err == nil {
					client.AgentID = strings.TrimSpace(os.Getenv("ACS_AGENT_ID"))
				}
				return client, err
			},
		})
		fmt.Fprint(os.Stderr, answer.Stderr)
		_, err = fmt.Print(answer.Stdout)
		if err == nil && answer.Code != 0 {
			return exitStatus(exitUsage)
		}
		return input.Invalid(err) // a host blocks on exit code 2
	}
	cmd.SetFlagErrorFunc(run)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return run(cmd, nil) }
	return cmd
}

// hostCommand returns a command whose argument is the name of a host.
func hostCommand(name, short string) *cobra.Command {
	cmd := verb(name+" "+strings.Join(hostNames(), "|"), 1, short)
	cmd.ValidArgs = hostNames()
	return cmd
}

func hostNames() (names []string) {
	for _, host := range hook.Hosts {
		names = append(names, host.Name)
	}
	return names
}

func findHost(name string) (*hook.Host, error) {
	if i := slices.Index(hostNames(), name); i >= 0 {
		return hook.Hosts[i], nil
	}
	return nil, input.Errorf("there is no host %q; give %s", name, oneOf(hostNames()))
}
