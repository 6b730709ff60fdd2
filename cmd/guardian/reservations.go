package main

import (
	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/door/admin"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/store"
)

func reservationsCommand(config *settings.Settings) *cobra.Command {
	confirm := verb("confirm ID", 1, "Say that the call acted; its key stays taken")
	release := verb("release ID", 1, "Say that the call did not act; its key and its charges are given back")
	return adminGroup(config, "reservations", "Settle calls that hold an idempotency key and may or may not have acted",
		reservationsListCommand(config), reconcile(confirm, config, true), reconcile(release, config, false))
}

func reservationsListCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("list", 0, "List the uncertain calls")
	query := stateQuery(cmd, store.Uncertain, store.ReservationStates)
	return listFromAdmin(cmd, config, "reservations", query, func(all []store.Reservation) {
		printTable(all, "ID STATE RULE KEY SINCE SESSION REQUEST", func(r store.Reservation) []any {
			return []any{r.ID, r.State, r.Rule, r.Label, timestamp(r.ReservedAt), r.SessionID, r.RequestID}
		})
	})
}

// reconcile makes cmd say whether a call has acted.
func reconcile(cmd *cobra.Command, config *settings.Settings, happened bool) *cobra.Command {
	body := &admin.Reconciliation{Happened: &happened}
	reasonFlag(cmd, &body.Reason)
	return callAdmin(cmd, config, "reservations/ID/reconcile", body, func(r store.Reservation) {
		say("%s is %s", r.ID, r.State)
	})
}
