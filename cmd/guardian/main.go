// Guardian is the decision server that AI agents ask before each step.
//
// Run "guardian demo" to see it work, or "guardian help" for its commands.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/text/inert"
)

// Exit codes other than 0.
const (
	exitNo    = 1 // denied, broken or failed
	exitUsage = 2 // wrong usage or unreadable input
)

// An exit is an error with its exit code. With a nil error, all has been said.
type exit struct {
	code int
	error
}

// errNo ends a command whose output has already said no.
var errNo = exit{code: exitNo}

// verdict returns err if there is one, and else errNo unless ok.
func verdict(ok bool, err error) error {
	if err == nil && !ok {
		return errNo
	}
	return err
}

// badInput marks err, unless it is nil, as the user's to correct.
func badInput(err error) error {
	if err == nil {
		return nil
	}
	if bare, ok := err.(*fs.PathError); ok { //nolint:errorlint // one that is wrapped has its remedy
		err = fmt.Errorf("%s: %w; check the path", bare.Path, bare.Err)
	}
	return exit{exitUsage, err}
}

func usagef(format string, args ...any) error { return badInput(fmt.Errorf(format, args...)) }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	cmd, err := rootCommand(settings.New()).ExecuteContextC(ctx)
	if err == nil {
		return
	}
	end, ok := errors.AsType[exit](err)
	if !ok && cmd.ValidateArgs(cmd.Flags().Args()) != nil {
		end, ok = errors.AsType[exit](badArguments(cmd))
	}
	if !ok {
		end = exit{exitNo, err}
	}
	if end.error != nil {
		fmt.Fprintln(os.Stderr, "guardian:", inert.Lines(end.Error()))
	}
	os.Exit(end.code)
}

// standalone annotates a command that does not have its settings resolved for it.
const standalone = "standalone"

func rootCommand(config *settings.Settings) *cobra.Command {
	root := group("guardian", "Decide each step of an AI agent, and keep a record that can be checked",
		serveCommand(config),
		demoCommand(),
		installCommand(config),
		uninstallCommand(),
		doctorCommand(),
		hookCommand(config),
		sendCommand(config),
		mcpCommand(config),
		policyCommand(config),
		approvalsCommand(config),
		reservationsCommand(config),
		pinsCommand(config),
		keysCommand(config),
		tokensCommand(config),
		auditCommand(config),
		evidenceCommand(config),
		agbomCommand(config),
		conformanceCommand(config),
		benchCommand(config),
		migrateCommand(config),
		acceptLossCommand(config),
		readyCommand(config),
		versionCommand(),
	)
	root.Example = "  guardian demo\n  guardian serve\n  guardian send --tool Bash --arg command='rm -rf /'"
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(badFlag)
	root.PersistentPreRunE = func(cmd *cobra.Command, args []string) error {
		if err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
			return badFlag(cmd, err)
		}
		if cmd.Annotations[standalone] != "" || cmd.HasSubCommands() || cmd.Name() == "help" {
			return nil
		}
		return cmp.Or(refuseEmpty(cmd, config, args), badInput(config.Resolve(os.Getenv)))
	}
	root.Version = buildInfo().Version
	config.Bind(root.PersistentFlags(), "config", "data-dir", "database-url")
	return root
}

func init() { cobra.EnableCommandSorting = false }

// group returns a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2}
	cmd.AddCommand(commands...)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			fmt.Fprint(os.Stderr, cmd.Short, "\n\n", cmd.UsageString())
			return exit{code: exitUsage}
		}
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			return usagef("unknown command %q; did you mean `%s %s`?", args[0], cmd.CommandPath(), near[0])
		}
		return usagef("unknown command %q; see `%s --help`", args[0], cmd.CommandPath())
	}
	return cmd
}
