package main

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/hook"
	"github.com/guardian/guardian/internal/settings"
	"github.com/guardian/guardian/pkg/acs"
)

func hookCommand(config *settings.Settings) *cobra.Command {
	return perHost("hook", "Answer one event of a coding agent, read from standard input", func(host *hook.Host, cmd *cobra.Command) {
		var to clientFlags
		to.bind(cmd)
		// Bad flags and settings get the host's own answer too, since its
		// reading of an exit code depends on the event.
		run := func(cmd *cobra.Command, problem error) error {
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
		cmd.Annotations = map[string]string{standalone: "yes"}
		cmd.SetFlagErrorFunc(run)
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return run(cmd, nil) }
	})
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

// perHost returns a group with a command for each host.
func perHost(name, short string, define func(*hook.Host, *cobra.Command)) *cobra.Command {
	var commands []*cobra.Command
	for _, host := range hook.Hosts {
		cmd := &cobra.Command{Use: host.Name, Short: "For " + host.Name, Long: short + ".", Args: cobra.NoArgs}
		define(host, cmd)
		commands = append(commands, cmd)
	}
	return group(name, short, commands...)
}
