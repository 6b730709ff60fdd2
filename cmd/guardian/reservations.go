package main

import (
	"context"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/door/admin"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/store"
)

func reservationsCommand(config *settings.Settings) *cobra.Command {
	return adminGroup(config, "reservations", "Settle calls that hold an idempotency key and may or may not have acted",
		reservationsListCommand(config),
		reconcileCommand(config, "confirm", "Say that the call acted; its key stays taken", true),
		reconcileCommand(config, "release", "Say that the call did not act; its key and its charges are given back", false))
}

func reservationsListCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the uncertain calls", Args: cobra.NoArgs}
	state := stateFlag(cmd, store.Uncertain, store.ReservationStates...)
	asJSON := jsonFlag(cmd)
	cmd.RunE = withAdmin(config, func(ctx context.Context, c *admin.Client, _ []string) error {
		all, err := admin.All[store.Reservation](ctx, c, "reservations", url.Values{"state": state()})
		if err != nil {
			return err
		}
		return printList(all, *asJSON, "ID STATE RULE KEY SINCE SESSION REQUEST", func(r store.Reservation) []string {
			return []string{r.ID, string(r.State), r.Rule, r.Label, r.ReservedAt.Format(time.RFC3339), r.SessionID, r.RequestID}
		})
	})
	return cmd
}

func reconcileCommand(config *settings.Settings, verb, short string, happened bool) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " ID", Short: short, Args: cobra.ExactArgs(1)}
	word := admin.Reconciliation{Happened: &happened}
	reasonFlag(cmd, &word.Reason)
	asJSON := jsonFlag(cmd)
	cmd.RunE = withAdmin(config, func(ctx context.Context, c *admin.Client, args []string) error {
		var r store.Reservation
		if err := c.Do(ctx, "reservations/"+url.PathEscape(args[0])+"/reconcile", word, &r); err != nil {
			return err
		} else if *asJSON {
			return printJSON(r)
		}
		say("%s is %s", r.ID, r.State)
		return nil
	})
	return cmd
}
