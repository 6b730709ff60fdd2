package main

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/door/admin"
	"github.com/guardian/guardian/internal/server/settings"
)

// adminGroup is a group whose verbs go through the admin API.
func adminGroup(config *settings.Settings, name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := group(name, short, commands...)
	cmd.Long = short + ".\n\nThese go through the admin API, with the token in GUARDIAN_TOKEN."
	config.Bind(cmd.PersistentFlags(), "admin-url")
	return cmd
}

// withAdmin runs a verb with a client of the admin API.
func withAdmin(config *settings.Settings, run func(ctx context.Context, c *admin.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) (err error) {
		c := &admin.Client{URL: config.AdminURL, Token: variable("GUARDIAN_TOKEN"), Transport: http.DefaultTransport}
		if c.Token == "" {
			return usagef("set GUARDIAN_TOKEN to a token from `guardian tokens add NAME --role approver`")
		}
		if c.URL == "" {
			c.URL = config.URL(cmp.Or(config.AdminListen, settings.New().AdminListen))
			if config.TLSCert != "" {
				if c.Transport, err = trusting(config.TLSCert); err != nil {
					return badInput(err)
				}
			}
		}
		return unreachable(run(cmd.Context(), c, args), "--admin-url")
	}
}

// stateFlag returns the API's form of the state that a flag of cmd will choose.
func stateFlag[T ~string](cmd *cobra.Command, initial T, states ...T) func() []string {
	state := choiceFlag(cmd, "state", initial, "only those in this `state`", slices.Concat(states, []T{"all"}))
	return func() []string {
		if *state == "all" {
			return nil
		}
		return []string{string(*state)}
	}
}

func reasonFlag(cmd *cobra.Command, reason *string) {
	cmd.Flags().StringVar(reason, "reason", "", "the `reason`, for the record")
}

// printList prints items as JSON, or as a table with a row for each.
func printList[T any](items []T, asJSON bool, heading string, row func(T) []string) error {
	if asJSON {
		return printJSON(items)
	}
	rows := make([][]string, len(items))
	for i, item := range items {
		rows[i] = row(item)
	}
	return printTable(heading, rows)
}
