package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/authn"
	"github.com/guardian/guardian/internal/authn/token"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/input"
)

func tokensCommand(config *settings.Settings) *cobra.Command {
	return group("tokens", "Manage the credentials of the console and the admin API",
		tokensAddCommand(config), tokensListCommand(config), tokensRevokeCommand(config))
}

func tokensAddCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("add NAME --role ROLE", 1, "Make a token and print it; it cannot be shown again")
	role := choiceFlag(cmd, "role", "", "what it may do, as a `role`", token.Roles)
	var life time.Duration
	durationFlag(cmd, &life, "expires", "90d", "the `duration` that it lasts")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *role == "" {
			return input.Errorf("say what the token may do, with --role %s", oneOf(token.Roles))
		}
		return authn.CheckStore(config.Store())
	}
	cmd.RunE = withMigratedStore(config, func(ctx context.Context, s *store.Store, args []string) error {
		text, err := token.Issue(ctx, s, args[0], *role, life)
		if err == nil {
			say("%s", text)
		}
		return err
	})
	return cmd
}

func tokensListCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("list", 0, "List the tokens")
	asJSON := jsonFlag(cmd)
	cmd.RunE = withStore(config, func(ctx context.Context, s *store.Store, _ []string) error {
		tokens, err := s.Tokens(ctx)
		if err != nil {
			return err
		}
		row := func(t store.Token) []any { return []any{t.Name, t.Role, token.Status(t), timestamp(t.ExpiresAt)} }
		return printAs(*asJSON, tokens, func() { printTable(tokens, "NAME ROLE STATE EXPIRES", row) })
	})
	return cmd
}

func tokensRevokeCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("revoke NAME", 1, "End a token at once")
	cmd.RunE = withStore(config, func(ctx context.Context, s *store.Store, args []string) error {
		err := token.Revoke(ctx, s, args[0])
		if err == nil {
			say("revoked %s", args[0])
		}
		return err
	})
	return cmd
}
