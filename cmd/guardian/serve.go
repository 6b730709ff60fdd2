package main

import (
	"context"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/server"
	"github.com/guardian/guardian/internal/server/demo"
	"github.com/guardian/guardian/internal/server/local"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/input"
)

func serveCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("serve", 0, "Run the Guardian")
	cmd.Long = `Run the Guardian, migrating its store first.

Each flag is also a key in the --config file and a variable: --data-dir is
GUARDIAN_DATA_DIR. Agents' keys come from the data folder, and from
ACS_HMAC_KEY_ID with ACS_HMAC_SECRET or ACS_HMAC_SECRET_FILE. If there is none,
serve makes one. The policy is read again when it changes, and on SIGHUP.

It takes over from a Guardian that a hook has started, and saves its settings in
the data folder. Hooks start the next one with those.`
	config.Bind(cmd.Flags())
	cmd.Flags().SortFlags = false
	cmd.Flags().BoolVar(&config.Automatic, local.AutomaticFlag, false, "run as the Guardian that a hook has started")
	cmd.Flags().Lookup(local.AutomaticFlag).Hidden = true
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !config.Automatic {
			return server.Serve(cmd.Context(), config, newLogger(config, os.Stderr))
		}
		log, err := local.Folder(config.DataDir).OpenLog()
		if err != nil {
			return err
		}
		defer log.Close()
		return server.Serve(cmd.Context(), config, newLogger(config, log))
	}
	return cmd
}

func newLogger(config *settings.Settings, w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: config.LogLevel}
	if config.LogFormat == "text" || config.LogFormat == "auto" && isTerminal(os.Stderr) {
		return slog.New(slog.NewTextHandler(w, options))
	}
	return slog.New(slog.NewJSONHandler(w, options))
}

func demoCommand() *cobra.Command {
	cmd := standalone(verb("demo", 0, "Run a Guardian and a scripted agent in a temporary folder"))
	d := demo.Demo{Say: say, ShowResult: printResult, ShowReport: printChains}
	cmd.Flags().BoolVar(&d.Console, "console", false, "stay up afterwards, with calls to approve in the console")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return d.Run(cmd.Context()) }
	return cmd
}

func readyCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("ready", 0, "Ask a running Guardian whether it can record decisions")
	cmd.Long = "Ask a running Guardian's /readyz. This is a health check that needs no shell and no key."
	to, asJSON := urlFlag(cmd, config), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := to.Ready(cmd.Context()); err != nil {
			return err
		}
		return printAs(*asJSON, map[string]bool{"ok": true}, func() { say("ready") })
	}
	return cmd
}

func migrateCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("migrate", 0, "Create the store, or bring its schema up to date")
	cmd.RunE = withMigratedStore(config, func(_ context.Context, s *store.Store, _ []string) error {
		say("%s is up to date", s)
		return nil
	})
	return cmd
}

func acceptLossCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("accept-loss", 0, "Serve a store that has lost records, as after a restore or a failover")
	cmd.Long = cmd.Short + `.

Guardian denies every step while its store lacks records that it once held:
approvals, budgets and idempotency keys that were used may be free again, and
revoked keys and tokens valid. Revoke those again first. This command records in
the log that you accept the loss, and every replica then serves without a restart.`
	reason := cmd.Flags().String("reason", "", "`text` for the log, such as what happened")
	config.Bind(cmd.Flags(), "checkpoint-dir")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if _, err := os.Stat(config.DataDir); err != nil && config.DatabaseURL == "" {
			return input.Errorf("there is no store; give the --data-dir or --database-url "+
				"that `guardian serve` uses: %w", err)
		}
		return nil
	}
	// All of the store may be gone, or it may be from before an upgrade.
	cmd.RunE = withMigratedStore(config, func(ctx context.Context, s *store.Store, _ []string) error {
		evidence, err := audit.AcceptLoss(ctx, s, config.Keys(), config.CheckpointDir, *reason)
		switch {
		case err != nil:
			return err
		case evidence == "":
			say("%s is not known to have lost anything, so there is nothing to accept", s)
		default:
			say("accepted the loss of records: %s", evidence)
		}
		return nil
	})
	return cmd
}
