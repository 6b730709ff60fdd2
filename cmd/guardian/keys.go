package main

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/authn"
	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/inert"
	"github.com/guardian/guardian/internal/text/input"
	"github.com/guardian/guardian/pkg/acs"
)

func keysCommand(config *settings.Settings) *cobra.Command {
	return group("keys", "Manage the keys of agents, and Guardian's own; a running Guardian follows without a restart",
		keysAddCommand(config), keysImportCommand(config), keysListCommand(config), keysEnvCommand(config),
		keysPublicCommand(config), keysRotateCommand(config), keysRevokeCommand(config))
}

func keysOf(config *settings.Settings) authn.Keys {
	return authn.Keys{Dir: config.Keys(), Env: config.Key, Store: config.Store(), Notify: note}
}

// keyFlags returns the key that the flags of cmd will describe.
func keyFlags(cmd *cobra.Command) *keyring.Key {
	k, f := new(keyring.Key), cmd.Flags()
	f.StringVar(&k.Algorithm, "algorithm", acs.HMACSHA256,
		"the signature `algorithm`: "+strings.Join(acs.Algorithms(), ", "))
	f.StringVar(&k.Answer, "answer", "",
		"the `algorithm` of Guardian's answers (default: HMAC for an HMAC key, else ML-DSA-65)")
	f.Func("not-before", "valid from this "+timeHelp+" from now, as in 90d", futureTime(&k.NotBefore))
	f.Func("not-after", "valid until this `time`", futureTime(&k.NotAfter))
	f.StringArrayVar(&k.Agents, "agent", nil, "allow only this agent `id` or glob; repeat it for several")
	f.StringArrayVar(&k.Succeeds, "succeeds", nil,
		"let it take over the sessions, rules and limits of the key of this `id`")
	f.BoolVar(&k.Vouch, "vouch", false, "take its word that a person approved a call, as the ACS gateway gives it")
	f.StringVar((*string)(&k.Ask), "ask", "", "`how` its clients ask: central, local or none (default: by platform)")
	f.StringVar((*string)(&k.Modify), "modify", "",
		"`how` its clients modify: redactions, content, calls or none (default: by platform)")
	return k
}

func keysAddCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("add ID", 1, "Make a key, and print it as the variables that ACS clients read")
	k, asJSON := keyFlags(cmd), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		k.ID = args[0]
		if err := keysOf(config).Add(cmd.Context(), k, keyring.Source{}); err != nil {
			return err
		}
		return printEnv(k, *asJSON)
	}
	return cmd
}

func keysImportCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("import ID [FILE]", 2, "Add an HMAC secret or an agent's public key, from a file or standard input")
	cmd.Args = cobra.RangeArgs(1, 2)
	k := keyFlags(cmd)
	var from keyring.Source
	cmd.Flags().StringVar(&from.Encoding, "encoding", "raw", "the secret's `encoding`: raw or base64")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		k.ID, from.Path = args[0], cmp.Or(cmd.Flags().Arg(1), "-")
		from.AlgorithmChosen = cmd.Flags().Changed("algorithm")
		if err := keysOf(config).Add(cmd.Context(), k, from); err != nil {
			return err
		}
		say("imported %s", k.ID)
		return nil
	}
	return cmd
}

func keysListCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("list", 0, "List the keys, without their secrets")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		keys, err := keysOf(config).List(cmd.Context())
		if err != nil {
			return err
		}
		const columns = "ID ALGORITHM STATE AGENTS FROM UNTIL SOURCE"
		return printAs(*asJSON, keys, func() { printTable(keys, columns, keyRow) })
	}
	return cmd
}

func keyRow(k authn.ListedKey) []any {
	agents := cmp.Or(strings.Join(k.Agents, ","), "any")
	if k.Use == "signing" {
		agents = "(signing)"
	}
	return []any{k.ID, k.Algorithm, k.State, agents, timestamp(k.NotBefore), timestamp(k.NotAfter), k.Source}
}

func keysEnvCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("env [ID]", 1, "Print a key, secret included, as the variables that ACS clients read")
	cmd.Args = cobra.MaximumNArgs(1)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		id := cmd.Flags().Arg(0)
		if id != "" && config.Keys().Find(id, config.Key) == nil {
			return fmt.Errorf("there is no key %q; see `guardian keys list`", id)
		}
		k, err := config.Keys().ForClient(id, nil)
		if err != nil {
			return input.Invalid(err)
		}
		return printEnv(k, *asJSON)
	}
	return cmd
}

func printEnv(k *keyring.Key, asJSON bool) error {
	byName := map[string]string{}
	for _, v := range k.Env() {
		byName[v[0]] = v[1]
	}
	return printAs(asJSON, byName, func() {
		for _, v := range k.Env() {
			say("%s=%s", v[0], inert.Shell(v[1]))
		}
	})
}

func keysPublicCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("public [ID]", 1, "Print Guardian's public keys as GET /keys does, or an agent's in base64")
	cmd.Args = cobra.MaximumNArgs(1)
	asJSON := jsonFlag(cmd) // Guardian's keys are always JSON
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			keys, err := config.Keys().PublicKeys("")
			if err != nil {
				return err
			}
			return printJSON(keys)
		}
		k := config.Keys().Find(args[0], config.Key)
		if k == nil || k.Public == nil {
			return fmt.Errorf("no agent has a public key %q; see `guardian keys list`", args[0])
		}
		public := base64.StdEncoding.EncodeToString(k.Public)
		result := map[string]string{"key_id": k.ID, "algorithm": k.Algorithm, "public_key": public}
		return printAs(*asJSON, result, func() { say("%s", public) })
	}
	return cmd
}

func keysRotateCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("rotate (OLD NEW | --signing)", 2, "Replace an agent's key, or Guardian's own, with an overlap")
	cmd.Long = cmd.Short + `.

NEW gets the settings of OLD, continues its sessions and shares its limits. Rules
that name OLD apply to NEW too. Both work until the overlap ends.

With --signing, Guardian's next keys are published now, and sign once the
overlap ends; what the old ones signed still verifies.`
	var next keyring.Key
	var overlap time.Duration
	signing, asJSON := cmd.Flags().Bool("signing", false, "rotate Guardian's own keys"), jsonFlag(cmd)
	cmd.Flags().StringVar(&next.Algorithm, "algorithm", "", "the `algorithm` of NEW (default: that of OLD)")
	public := cmd.Flags().String("public-key", "", "take NEW from this `file`, and make no secret")
	delayFlag(cmd, &overlap, "overlap", "24h", "the `duration` until the old key stops, such as 0s, 90m or 7d")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if *signing {
			return cobra.NoArgs(cmd, args)
		}
		return cobra.ExactArgs(2)(cmd, args)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		handover := time.Now().Add(overlap).UTC().Truncate(time.Second)
		if *signing {
			id, err := keysOf(config).RotateSigning(cmd.Context(), handover)
			if err == nil {
				note("give agents and auditors the new `guardian keys public` before then")
				say("%s", id)
			}
			return err
		}
		next.ID = args[1]
		err := keysOf(config).Rotate(cmd.Context(), args[0], &next, *public, handover)
		if err != nil || next.Secret == nil {
			return err
		}
		return printEnv(&next, *asJSON)
	}
	return cmd
}

func keysRevokeCommand(config *settings.Settings) *cobra.Command {
	cmd := verb("revoke ID", 1, "Refuse a key from now on, on every replica")
	force := cmd.Flags().Bool("force", false,
		"revoke an id that is unknown here, such as one in a server's environment")
	reseal := withStore(config, func(ctx context.Context, s *store.Store, _ []string) error {
		return audit.SealWith(ctx, s, config.Keys())
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id, signing, err := keysOf(config).Revoke(cmd.Context(), args[0], *force)
		if err != nil {
			return err
		}
		say("revoked %s", id)
		if !signing {
			return nil
		}
		note("checkpoints that it signed no longer verify; keep a new one, and hand out the new `guardian keys public`")
		return reseal(cmd, args)
	}
	return cmd
}
