package main

import (
	"cmp"
	"errors"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/server"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/inert"
)

func serveCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the Guardian",
		Long: `Run the Guardian, migrating its store first.

Each flag is also a key in the --config file and a variable: --data-dir is
GUARDIAN_DATA_DIR. Agents' keys come from the data folder, and from
ACS_HMAC_KEY_ID with ACS_HMAC_SECRET or ACS_HMAC_SECRET_FILE. If there is none,
serve makes one. The policy is read again when it changes, and on SIGHUP.`,
		Args: cobra.NoArgs,
	}
	config.Bind(cmd.Flags())
	cmd.Flags().SortFlags = false
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		hangups := make(chan os.Signal, 1)
		signal.Notify(hangups, syscall.SIGHUP)

		limitMemory(config)
		collectLessOften()
		log := newLogger(config)
		s, err := server.Open(cmd.Context(), config, log)
		if _, ok := errors.AsType[server.InputError](err); ok {
			return badInput(err)
		} else if err != nil {
			return err
		}
		go func() {
			for range hangups {
				s.Reload()
			}
		}()
		s.Announce()
		if s.URL() != "" {
			log.Info("try next, in another terminal", "command", tryNext(config, s.URL()))
		}
		if tokens, err := s.Store.Tokens(cmd.Context()); err == nil && tokens == nil && s.AdminURL() != "" {
			log.Info("to sign in to the console, make a token and paste it there", "console", cmp.Or(config.AdminURL, s.AdminURL()), "command", config.StoreCommand("guardian tokens add YOUR_NAME --role approver"))
		}
		err = errors.Join(s.Run(cmd.Context(), os.Stdin, os.Stdout), s.Close())
		log.Info("stopped")
		return err
	}
	return cmd
}

// collectLessOften trades memory for time. A step leaves little behind, so by Go's
// default the collector would run every few hundred.
func collectLessOften() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
}

// limitMemory has Go collect garbage harder as the process nears max-memory. Go
// does not count the binary's own pages or SQLite's, so some is left for those.
func limitMemory(config *settings.Settings) {
	const uncounted = 48 << 20
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(config.MaxMemory) - uncounted)
	}
}

func tryNext(config *settings.Settings, url string) string {
	command := "guardian send --tool Bash --arg command=ls"
	if config.IsSet("listen") || config.IsSet("tls-cert") {
		command += " --url " + inert.Shell(url)
	}
	if config.IsSet("data-dir") && config.Key == nil {
		command += " --data-dir " + inert.Shell(config.DataDir)
	}
	return command
}

func migrateCommand(config *settings.Settings) *cobra.Command {
	return &cobra.Command{
		Use:   "migrate",
		Short: "Create the store, or bring its schema up to date",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := store.Create(cmd.Context(), config.Store())
			if err != nil {
				return err
			}
			say("%s is up to date", s)
			return s.Close()
		},
	}
}
