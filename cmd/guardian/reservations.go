package main

import (
	"context"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/door/admin"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/store"
)

func reservationsCommand(config *settings.Settings) *cobra.Command {
	return adminGroup(config, "reservations",
		"Settle calls that hold an idempotency key and may or may not have acted",
		reservationsListCommand(config),
		reconcileCommand(config, "confirm", "Say that the call acted; its key stays taken", true),
		reconcileCommand(config, "release",
			"Say that the call did not act; its key and its charges are given back", false))
}

func reservationsListCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("list", 0, "List the uncertain calls")
	state := stateFlag(cmd, store.Uncertain, store.ReservationStates...)
	asJSON := jsonFlag(cmd)
	cmd.RunE = withAdmin(config, func(ctx context.Context, c *admin.Client, _ []string) error {
		all, err := admin.All[store.Reservation](ctx, c, "reservations", url.Values{"state": state()})
		if err != nil {
			return err
		}
		const columns = "ID STATE RULE KEY SINCE SESSION REQUEST"
		return printList(all, *asJSON, columns, func(r store.Reservation) []string {
			return []string{r.ID, string(r.State), r.Rule, r.Label, timestamp(r.ReservedAt), r.SessionID, r.RequestID}
		})
	})
	return cmd
}

func reconcileCommand(config *settings.Settings, name, short string, happened bool) *cobra.Command {
	cmd := verb(name+" ID", 1, short)
	reconciliation := admin.Reconciliation{Happened: &happened}
	reasonFlag(cmd, &reconciliation.Reason)
	asJSON := jsonFlag(cmd)
	cmd.RunE = withAdmin(config, func(ctx context.Context, c *admin.Client, args []string) error {
		var r store.Reservation
		if err := c.Do(ctx, "reservations/"+url.PathEscape(args[0])+"/reconcile", reconciliation, &r); err != nil {
			return err
		}
		return printAs(*asJSON, r, func() { say("%s is %s", r.ID, r.State) })
	})
	return cmd
}
