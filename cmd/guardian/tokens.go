package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/authn/token"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/store"
)

func tokensCommand(config *settings.Settings) *cobra.Command {
	return group("tokens", "Manage the credentials of the console and the admin API",
		tokensAddCommand(config), tokensListCommand(config), tokensRevokeCommand(config))
}

func tokensAddCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{Use: "add NAME --role ROLE", Short: "Make a token and print it; it cannot be shown again", Args: cobra.ExactArgs(1)}
	role := choiceFlag(cmd, "role", "", "what it may do, as a `role`", token.Roles)
	life := durationFlag(cmd, "expires", "90d", "the `duration` that it lasts")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *role == "" {
			return usagef("say what the token may do, with --role %s", oneOf(token.Roles))
		}
		s, err := store.Create(cmd.Context(), config.Store())
		if err != nil {
			return err
		}
		defer s.Close()
		text, err := token.Issue(cmd.Context(), s, args[0], *role, *life)
		if err != nil {
			return badInput(err)
		}
		if err := noteAction(cmd.Context(), s, "tokens/add", args[0], "a token with the role "+string(*role)); err != nil {
			return err
		}
		say("%s", text)
		return nil
	}
	return cmd
}

func tokensListCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the tokens", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = withStore(config, func(ctx context.Context, s *store.Store, _ []string) error {
		tokens, err := s.Tokens(ctx)
		if err != nil {
			return err
		}
		return printList(tokens, *asJSON, "NAME ROLE STATE EXPIRES", func(t store.Token) []string {
			return []string{t.Name, t.Role, token.Status(t), t.ExpiresAt.Format(time.RFC3339)}
		})
	})
	return cmd
}

func tokensRevokeCommand(config *settings.Settings) *cobra.Command {
	return &cobra.Command{
		Use:   "revoke NAME",
		Short: "End a token at once",
		Args:  cobra.ExactArgs(1),
		RunE: withStore(config, func(ctx context.Context, s *store.Store, args []string) error {
			if err := token.Revoke(ctx, s, args[0]); err != nil {
				return err
			}
			say("revoked %s", args[0])
			return noteAction(ctx, s, "tokens/revoke", args[0], "")
		}),
	}
}
