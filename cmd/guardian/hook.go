package main

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/door/host/hook"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/pkg/acs"
)

func hookCommand(config *settings.Settings) *cobra.Command {
	cmd := hostCommand("hook", "Answer one event of a coding agent, read from standard input")
	cmd.Annotations = map[string]string{standalone: "yes"}
	var to clientFlags
	to.bind(cmd)
	// Bad flags and settings get the host's own answer too, since its
	// reading of an exit code depends on the event.
	run := func(cmd *cobra.Command, problem error) error {
		host, err := findHost(cmd.Flags().Arg(0))
		if err != nil {
			return cmp.Or(badInput(problem), err)
		}
		problem = cmp.Or(problem, resolveForHook(config))
		answer := host.Run(cmd.Context(), os.Stdin, hook.Setup{
			Dir: filepath.Join(config.DataDir, "hook"),
			Client: func() (*acs.Client, error) {
				if problem != nil {
					return nil, problem
				}
				client, err := to.client(config)
				if err == nil {
					client.AgentID = variable("ACS_AGENT_ID")
				}
				return client, err
			},
		})
		fmt.Fprint(os.Stderr, answer.Stderr)
		if _, err := fmt.Print(answer.Stdout); err != nil || answer.Code != 0 {
			return exit{exitUsage, err}
		}
		return nil
	}
	cmd.SetFlagErrorFunc(run)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return run(cmd, nil) }
	return cmd
}

// resolveForHook resolves the settings in an environment that a host may have
// emptied. Even if it fails there is a data folder, for the log.
func resolveForHook(config *settings.Settings) error {
	if _, err := os.UserHomeDir(); err != nil {
		home := os.DevNull // below which nothing can be read or written
		if account, err := user.Current(); err == nil {
			home = cmp.Or(account.HomeDir, home)
		}
		_ = os.Setenv("HOME", home) // if not, Resolve says what is missing
	}
	err := config.Resolve(os.Getenv)
	if !filepath.IsAbs(config.DataDir) {
		config.DataDir, _ = settings.DefaultDataDir(os.Getenv)
	}
	return err
}

// hostCommand returns a command whose argument is the name of a host.
func hostCommand(name, short string) *cobra.Command {
	return &cobra.Command{
		Use: name + " " + strings.Join(hostNames(), "|"), Short: short,
		Args: cobra.ExactArgs(1), ValidArgs: hostNames(),
	}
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
	return nil, usagef("there is no host %q; give %s", name, oneOf(hostNames()))
}
