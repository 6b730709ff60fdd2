package main

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/door/admin"
	"github.com/guardian/guardian/internal/server/connect"
	"github.com/guardian/guardian/internal/server/settings"
)

// adminGroup returns a group whose verbs go through the admin API.
func adminGroup(config *settings.Settings, name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := group(name, short, commands...)
	cmd.Long = short + ".\n\nThese go through the admin API, with the token in GUARDIAN_TOKEN."
	config.Bind(cmd.PersistentFlags(), "admin-url")
	return cmd
}

// listFromAdmin makes cmd get every item of a resource in the admin API, and print them.
func listFromAdmin[T any](
	cmd *cobra.Command, config *settings.Settings, resource string, query url.Values, asText func([]T),
) *cobra.Command {
	return withAdmin(cmd, config, asText, func(ctx context.Context, c *admin.Client, items *[]T) (err error) {
		*items, err = admin.All[T](ctx, c, resource, query)
		return err
	})
}

// callAdmin makes cmd post a body to the admin API, or get if that is nil, and print the
// answer. The first argument of cmd stands for ID in the path.
func callAdmin[T any](
	cmd *cobra.Command, config *settings.Settings, path string, body any, asText func(T),
) *cobra.Command {
	return withAdmin(cmd, config, asText, func(ctx context.Context, c *admin.Client, answer *T) error {
		return c.Do(ctx, strings.Replace(path, "ID", url.PathEscape(cmd.Flags().Arg(0)), 1), body, answer)
	})
}

func withAdmin[T any](
	cmd *cobra.Command, config *settings.Settings, asText func(T), fetch func(context.Context, *admin.Client, *T) error,
) *cobra.Command {
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := connect.Admin(config)
		if err != nil {
			return err
		}
		var result T
		if err := fetch(cmd.Context(), c, &result); err != nil {
			return connect.Explain(err, "--admin-url")
		}
		return printAs(*asJSON, result, func() { asText(result) })
	}
	return cmd
}

// stateQuery returns the query of the admin API that a flag of cmd will fill with a state.
func stateQuery[T ~string](cmd *cobra.Command, initial T, states []T) url.Values {
	query := url.Values{}
	state := choiceFlag(cmd, "state", initial, "only those in this `state`", slices.Concat(states, []T{"all"}))
	cmd.PreRun = func(*cobra.Command, []string) {
		if *state != "all" {
			query.Set("state", string(*state))
		}
	}
	return query
}

func reasonFlag(cmd *cobra.Command, reason *string) {
	cmd.Flags().StringVar(reason, "reason", "", "the `reason`, for the record")
}
