// Guardian is the decision server that AI agents ask before each step.
//
// Run "guardian demo" to see it work, or "guardian help" for its commands.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/server/local"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/text/inert"
	"github.com/guardian/guardian/internal/text/input"
)

// Exit codes other than 0.
const (
	exitFailed = 1 // denied, broken or failed
	exitUsage  = 2 // wrong usage or unreadable input
)

// An exitStatus ends a command whose output has already said why.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// failUnless returns err if there is one, and else ends the command with 1 unless ok.
func failUnless(ok bool, err error) error {
	if err == nil && !ok {
		return exitStatus(exitFailed)
	}
	return err
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	local.Version = buildInfo().Version
	cmd, err := rootCommand(settings.New()).ExecuteContextC(ctx)
	if err == nil {
		return
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		os.Exit(int(status))
	}
	_, invalid := errors.AsType[input.Error](err)
	if !invalid && cmd.ValidateArgs(cmd.Flags().Args()) != nil {
		err, invalid = badArguments(cmd), true
	}
	fmt.Fprintln(os.Stderr, "guardian:", inert.Lines(err.Error()))
	if invalid {
		os.Exit(exitUsage)
	}
	os.Exit(exitFailed)
}

func rootCommand(config *settings.Settings) *cobra.Command {
	root := group("guardian", "Decide each step of an AI agent, and keep a record that can be checked",
		serveCommand(config),
		demoCommand(),
		installCommand(config),
		uninstallCommand(),
		doctorCommand(),
		statusCommand(config),
		stopCommand(config),
		explainCommand(config),
		allowCommand(config),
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
		if cmd.Annotations[noSettings] != "" || cmd.HasSubCommands() || cmd.Name() == "help" {
			return nil
		}
		return cmp.Or(refuseEmpty(cmd, config, args), input.Invalid(config.Resolve(os.Getenv)))
	}
	root.Version = buildInfo().Version
	config.Bind(root.PersistentFlags(), "config", "data-dir", "database-url")
	return root
}

func init() { cobra.EnableCommandSorting = false }
