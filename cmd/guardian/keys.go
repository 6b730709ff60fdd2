package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/inert"
	"github.com/guardian/guardian/internal/keyring"
	"github.com/guardian/guardian/internal/settings"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
)

func keysCommand(config *settings.Settings) *cobra.Command {
	return group("keys", "Manage the keys of agents; a running Guardian follows without a restart",
		keysAddCommand(config), keysImportCommand(config), keysListCommand(config), keysEnvCommand(config), keysRevokeCommand(config))
}

// keyFlags returns the key that the flags of cmd will describe.
func keyFlags(cmd *cobra.Command) *keyring.Key {
	k, f := new(keyring.Key), cmd.Flags()
	f.StringVar(&k.Algorithm, "algorithm", acs.HMACSHA256, "the signature `algorithm`")
	f.StringArrayVar(&k.Agents, "agent", nil, "allow only this agent `id` or glob; repeat it for several")
	f.StringArrayVar(&k.Succeeds, "succeeds", nil, "let it continue the sessions of the key of this `id`")
	f.StringVar((*string)(&k.Ask), "ask", "", "`how` its clients ask: central, local or none (default: by platform)")
	f.StringVar((*string)(&k.Modify), "modify", "", "`how` its clients modify: redactions, content, calls or none (default: by platform)")
	return k
}

func keysAddCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{Use: "add ID", Short: "Make a key, and print it as the variables that ACS clients read", Args: cobra.ExactArgs(1)}
	k, asJSON := keyFlags(cmd), jsonFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		k.ID, k.Secret, k.Algorithm = args[0], keyring.NewSecret(), strings.ToUpper(k.Algorithm)
		if err := config.Keys().Add(k); err != nil {
			return badInput(err)
		}
		return printEnv(k, *asJSON)
	}
	return cmd
}

func keysImportCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{Use: "import ID [FILE]", Short: "Add a key whose secret is in a file, or on standard input", Args: cobra.RangeArgs(1, 2)}
	k := keyFlags(cmd)
	encoding := cmd.Flags().String("encoding", "raw", "the secret's `encoding`: raw or base64")
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		k.ID, k.Algorithm = args[0], strings.ToUpper(k.Algorithm)
		if len(args) == 2 && args[1] != "-" {
			k.Secret, err = keyring.ReadSecretFile(args[1], *encoding)
		} else {
			k.Secret, err = keyring.ReadSecret(os.Stdin, *encoding)
		}
		if err == nil {
			err = config.Keys().Add(k)
		}
		if err == nil {
			say("imported %s", k.ID)
		}
		return badInput(err)
	}
	return cmd
}

func keysEnvCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{Use: "env [ID]", Short: "Print a key, secret included, as the variables that ACS clients read", Args: cobra.MaximumNArgs(1)}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		k, err := config.Keys().ForClient(strings.Join(args, ""), nil)
		if err != nil {
			return badInput(err)
		}
		return printEnv(k, *asJSON)
	}
	return cmd
}

func printEnv(k *keyring.Key, asJSON bool) error {
	variables := k.Env()
	if asJSON {
		object := map[string]string{}
		for _, v := range variables {
			object[v[0]] = v[1]
		}
		return printJSON(object)
	}
	for _, v := range variables {
		say("%s=%s", v[0], inert.Shell(v[1]))
	}
	return nil
}

func keysListCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the keys, without their secrets", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		keys, err := config.Keys().Keys(config.Key)
		if err != nil {
			return badInput(err)
		}
		revoked, err := revocations(cmd.Context(), config)
		if err != nil {
			return err
		}
		var rows [][]string
		for _, k := range keys {
			k.Secret = nil
			if at, err := time.Parse(time.RFC3339, revoked[k.ID]); err == nil {
				k.Revoked = at
			}
			rows = append(rows, []string{k.ID, k.Algorithm, k.Status(), cmp.Or(strings.Join(k.Agents, ","), "any"), cmp.Or(k.File(), "environment")})
		}
		if *asJSON {
			return printJSON(keys)
		}
		return printTable("ID ALGORITHM STATUS AGENTS SOURCE", rows)
	}
	return cmd
}

func revocations(ctx context.Context, config *settings.Settings) (map[string]string, error) {
	s, err := store.Open(ctx, config.Store())
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, store.ErrNotMigrated) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer s.Close()
	return s.Facts(ctx, store.Revocation)
}

func keysRevokeCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{Use: "revoke ID", Short: "Refuse a key from now on, on every replica", Args: cobra.ExactArgs(1)}
	force := cmd.Flags().Bool("force", false, "revoke an id that is unknown here, such as one in a server's environment")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		keys, _ := config.Keys().Keys(config.Key) // another key's damaged file must not stop this
		k := &keyring.Key{ID: args[0]}
		if i := slices.IndexFunc(keys, func(other *keyring.Key) bool { return other.ID == k.ID }); i >= 0 {
			k = keys[i]
		} else if !*force {
			return usagef("there is no key %q; see `guardian keys list`, or add --force if only a server's environment has it", k.ID)
		}
		now := time.Now().UTC().Truncate(time.Second)
		if err := k.Revoke(now); err != nil && k.File() != "" {
			note("guardian: the secret stays in %s: %v", k.File(), err)
		}
		s, err := store.Create(cmd.Context(), config.Store())
		if err == nil {
			defer s.Close()
			_, err = s.Establish(cmd.Context(), store.Revocation, k.ID, []byte(now.Format(time.RFC3339)))
		}
		if err != nil {
			return fmt.Errorf("replicas with their own copy of the key still accept it; run this again once the store is back: %w", err)
		}
		time.Sleep(2 * keyring.RefreshInterval) // by then every running replica has seen it
		say("revoked %s", k.ID)
		return nil
	}
	return cmd
}
