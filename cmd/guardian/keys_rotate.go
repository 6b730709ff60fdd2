package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/store"
)

func keysRotateCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate (OLD NEW | --signing)",
		Short: "Replace an agent's key, or Guardian's own, with an overlap",
		Long: `Replace an agent's key, or Guardian's own, with an overlap.

NEW gets the settings of OLD, continues its sessions and shares its limits. Rules
that name OLD apply to NEW too. Both work until the overlap ends.

With --signing, Guardian's next keys are published now, and sign once the
overlap ends; what the old ones signed still verifies.`,
	}
	signing := cmd.Flags().Bool("signing", false, "rotate Guardian's own keys")
	algorithm := cmd.Flags().String("algorithm", "", "the `algorithm` of NEW (default: that of OLD)")
	public := cmd.Flags().String("public-key", "", "take NEW from this `file`, and make no secret")
	overlap := delayFlag(cmd, "overlap", "24h", "the `duration` until the old key stops, such as 0s, 90m or 7d")
	asJSON := jsonFlag(cmd)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if *signing {
			return cobra.NoArgs(cmd, args)
		}
		return cobra.ExactArgs(2)(cmd, args)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		handover := time.Now().Add(*overlap).UTC().Truncate(time.Second)
		if *signing {
			return rotateSigning(cmd.Context(), config, handover)
		}
		old := findKey(config, args[0])
		if old == nil || old.File() == "" {
			return fmt.Errorf("the data folder has no key %q; for one in the environment, use `guardian keys add NEW --succeeds OLD`", args[0])
		}
		k := &keyring.Key{
			ID: args[1], Algorithm: cmp.Or(keyring.Algorithm(*algorithm), old.Algorithm), Succeeds: []string{old.ID},
			Agents: old.Agents, Answer: old.Answer, Ask: old.Ask, Modify: old.Modify, Vouch: old.Vouch,
		}
		if old.Public != nil && old.Secret == nil && old.Revoked.IsZero() && *public == "" && *algorithm == "" {
			return usagef("only its agent has the private half of %q; give --public-key FILE to keep it so, or --algorithm to make the new key here", old.ID)
		}
		var err error
		if *public == "" {
			err = k.Generate()
		} else if err = readKeyFile(k, *public, "", *algorithm != ""); err == nil && k.Public == nil {
			err = errors.New("a public key that is not PEM needs --algorithm")
		}
		if err == nil {
			err = config.Keys().Add(k)
		}
		if err != nil {
			return badInput(err)
		}
		if err := old.Expire(handover); err != nil {
			return fmt.Errorf("%s is added, but %s has no end; revoke it: %w", k.ID, old.ID, err)
		}
		noteRotation(cmd.Context(), config, old.ID, k.ID, old.NotAfter)
		if k.Secret == nil {
			return nil
		}
		return printEnv(k, *asJSON)
	}
	return cmd
}

func rotateSigning(ctx context.Context, config *settings.Settings, handover time.Time) error {
	own, err := config.Keys().Identity()
	if err != nil {
		return badInput(err)
	}
	next, err := config.Keys().Rotate(own, handover)
	if err != nil {
		return err
	}
	noteRotation(ctx, config, own[len(own)-1].ID, next.ID, handover)
	note("give agents and auditors the new `guardian keys public` before then")
	say("%s", next.ID)
	return nil
}

// noteRotation tells the operator and the log, and lets running replicas see the files.
func noteRotation(ctx context.Context, config *settings.Settings, old, next string, handover time.Time) {
	what := fmt.Sprintf("%s replaces %s, which stops at %s", next, old, handover.Format(time.RFC3339))
	s, err := store.Open(ctx, config.Store())
	if err == nil {
		defer s.Close()
		err = noteAction(ctx, s, "keys/rotate", old, what)
	}
	if err != nil && !isNoStore(err) {
		note("guardian: the rotation holds, but is not in the log: %v", err)
	}
	time.Sleep(keyring.MaxDelay)
	note("%s", what)
}

// findKey returns an agent's key, or nil. Another key's damaged file does not stop it.
func findKey(config *settings.Settings, id string) *keyring.Key {
	keys, _ := config.Keys().Keys(config.Key)
	if i := slices.IndexFunc(keys, func(k *keyring.Key) bool { return k.ID == id }); i >= 0 {
		return keys[i]
	}
	return nil
}

func keysRevokeCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{Use: "revoke ID", Short: "Refuse a key from now on, on every replica", Args: cobra.ExactArgs(1)}
	force := cmd.Flags().Bool("force", false, "revoke an id that is unknown here, such as one in a server's environment")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, id, now := cmd.Context(), args[0], time.Now().UTC().Truncate(time.Second)
		own, _ := config.Keys().Identity() // there may be none yet
		signing := own.Find(id)
		if signing != nil {
			if err := revokeSigning(config.Keys(), own, signing, now); err != nil {
				return err
			}
			id = signing.ID
		} else if k := findKey(config, id); k != nil {
			if err := k.Revoke(now); err != nil {
				note("guardian: the secret stays in %s: %v", k.File(), err)
			}
		} else if !*force {
			return fmt.Errorf("there is no key %q; see `guardian keys list`, or add --force if only a server's environment has it", id)
		}

		s, err := store.Create(ctx, config.Store())
		if err == nil {
			defer s.Close()
			_, err = s.Establish(ctx, store.Revocation, id, []byte(now.Format(time.RFC3339)))
		}
		if err != nil {
			return fmt.Errorf("replicas with their own copy of the key still accept it; run this again once the store is back: %w", err)
		}
		if err := noteAction(ctx, s, "keys/revoke", id, "the key was revoked"); err != nil {
			return fmt.Errorf("the key is revoked, but that is not in the log: %w", err)
		}
		time.Sleep(keyring.MaxDelay) // by then every running replica has seen it
		if say("revoked %s", id); signing == nil {
			return nil
		}
		note("checkpoints that it signed no longer verify; keep a new one, and hand out the new `guardian keys public`")
		if own, err = config.Keys().Identity(); err == nil {
			_, err = audit.Seal(ctx, s, own)
		}
		return err
	}
	return cmd
}

// revokeSigning first makes a successor if s is the one that signs.
func revokeSigning(dir keyring.Dir, own keyring.Identity, s *keyring.Signing, now time.Time) error {
	if current, _ := own.Current(now); current == s {
		if _, err := dir.Rotate(own, now); err != nil {
			return err
		}
	}
	return s.Revoke(cmp.Or(s.Revoked, now))
}
