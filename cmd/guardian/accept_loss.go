package main

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/store"
)

func acceptLossCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "accept-loss",
		Short: "Serve a store that has lost records, as after a restore or a failover",
		Long: `Serve a store that has lost records, as after a restore or a failover.

Guardian denies every step while its store lacks records that it once held:
approvals, budgets and idempotency keys that were used may be free again, and
revoked keys and tokens valid. Revoke those again first. This command records in
the log that you accept the loss, and every replica then serves without a restart.`,
		Args: cobra.NoArgs,
	}
	reason := cmd.Flags().String("reason", "", "`text` for the log, such as what happened")
	config.Bind(cmd.Flags(), "checkpoint-dir")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		if _, err := os.Stat(config.DataDir); err != nil && config.DatabaseURL == "" {
			return usagef("there is no store; give the --data-dir or --database-url that `guardian serve` uses: %w", err)
		}
		// All of the store may be gone, or it may be from before an upgrade.
		s, err := store.Create(ctx, config.Store())
		if err != nil {
			return err
		}
		defer s.Close()
		err = checkKept(ctx, s, config)
		if err != nil && !store.Halted(err) {
			return err
		}
		acceptance, err := s.Recovery.Unaccepted(ctx)
		if err != nil {
			return err
		}
		if acceptance == nil {
			say("%s is not known to have lost anything, so there is nothing to accept", s)
			return nil
		}
		what := strings.TrimSpace("The loss of records was accepted: " + acceptance.Evidence + ". " + *reason)
		if err := noteAction(ctx, s, "store/accept-loss", "", what, acceptance); err != nil {
			return err
		}
		say("accepted the loss of records: %s", acceptance.Evidence)
		return nil
	}
	return cmd
}

// checkKept holds the store against checkpoint-dir, if this machine has Guardian's keys.
// It fails if those are another store's, since their folder then says nothing of this one.
func checkKept(ctx context.Context, s *store.Store, config *settings.Settings) error {
	own, err := config.Keys().Identity()
	if errors.Is(err, keyring.ErrNoIdentity) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := audit.Bind(ctx, s, own); err != nil {
		return err
	}
	return audit.CheckKept(ctx, s, own, config.CheckpointDir)
}
