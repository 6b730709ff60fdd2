package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/inert"
	"github.com/guardian/guardian/internal/text/yamlfile"
	"github.com/guardian/guardian/pkg/acs"
)

func keysCommand(config *settings.Settings) *cobra.Command {
	return group("keys", "Manage the keys of agents, and Guardian's own; a running Guardian follows without a restart",
		keysAddCommand(config), keysImportCommand(config), keysListCommand(config), keysEnvCommand(config),
		keysPublicCommand(config), keysRotateCommand(config), keysRevokeCommand(config))
}

// keyFlags returns the key that the flags of cmd will describe.
func keyFlags(cmd *cobra.Command) *keyring.Key {
	k, f := new(keyring.Key), cmd.Flags()
	f.StringVar(&k.Algorithm, "algorithm", acs.HMACSHA256, "the signature `algorithm`: "+strings.Join(acs.Algorithms(), ", "))
	f.StringVar(&k.Answer, "answer", "", "the `algorithm` of Guardian's answers (default: HMAC for an HMAC key, else ML-DSA-65)")
	f.Func("not-before", "valid from this `time`: 2030-01-07, 2030-01-07T12:00:00Z, or so long from now, as in 90d", futureFlag(&k.NotBefore))
	f.Func("not-after", "valid until this `time`", futureFlag(&k.NotAfter))
	f.StringArrayVar(&k.Agents, "agent", nil, "allow only this agent `id` or glob; repeat it for several")
	f.StringArrayVar(&k.Succeeds, "succeeds", nil, "let it take over the sessions, rules and limits of the key of this `id`")
	f.BoolVar(&k.Vouch, "vouch", false, "take its word that a person approved a call, as the ACS gateway gives it")
	f.StringVar((*string)(&k.Ask), "ask", "", "`how` its clients ask: central, local or none (default: by platform)")
	f.StringVar((*string)(&k.Modify), "modify", "", "`how` its clients modify: redactions, content, calls or none (default: by platform)")
	return k
}

func futureFlag(t *time.Time) func(string) error {
	return func(text string) error {
		wait, err := yamlfile.ParseDuration(text)
		if *t = time.Now().Add(wait); err != nil {
			err = timeFlag(t)(text)
		}
		*t = t.UTC().Truncate(time.Second)
		return err
	}
}

func keysAddCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{Use: "add ID", Short: "Make a key, and print it as the variables that ACS clients read", Args: cobra.ExactArgs(1)}
	k, asJSON := keyFlags(cmd), jsonFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		k.ID, k.Algorithm, k.Answer = args[0], keyring.Algorithm(k.Algorithm), keyring.Algorithm(k.Answer)
		if err := k.Generate(); err != nil {
			return badInput(err)
		}
		if err := config.Keys().Add(k); err != nil {
			return badInput(err)
		}
		return printEnv(k, *asJSON)
	}
	return cmd
}

func keysImportCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{Use: "import ID [FILE]", Short: "Add an HMAC secret or an agent's public key, from a file or standard input", Args: cobra.RangeArgs(1, 2)}
	k := keyFlags(cmd)
	encoding := cmd.Flags().String("encoding", "raw", "the secret's `encoding`: raw or base64")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		k.ID, k.Algorithm, k.Answer = args[0], keyring.Algorithm(k.Algorithm), keyring.Algorithm(k.Answer)
		err := readKeyFile(k, append(args, "-")[1], *encoding, cmd.Flags().Changed("algorithm"))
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

// readKeyFile gives k the public key or the HMAC secret in a file. It takes care
// not to mistake one for the other: anyone with the public key could then sign.
func readKeyFile(k *keyring.Key, path, encoding string, algorithmChosen bool) error {
	file, err := openInput(path)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := keyring.ReadKeyFile(file)
	if err != nil {
		return err
	}
	if k.Algorithm == acs.HMACSHA256 && !keyring.IsPEM(data) {
		if !algorithmChosen && keyring.LooksPublic(data) {
			return errors.New("the file seems to hold a public key; say what it is with --algorithm")
		}
		k.Secret, err = keyring.ReadSecret(bytes.NewReader(data), encoding)
		return err
	}
	algorithm, public, err := keyring.ParsePublic(data)
	if algorithm != "" && algorithmChosen && algorithm != k.Algorithm {
		return fmt.Errorf("the file holds a key for %s, not %s", algorithm, k.Algorithm)
	}
	k.Algorithm, k.Public = cmp.Or(algorithm, k.Algorithm), public
	return err
}

func keysPublicCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{Use: "public [ID]", Short: "Print Guardian's public keys as GET /keys does, or an agent's in base64", Args: cobra.MaximumNArgs(1)}
	asJSON := jsonFlag(cmd) // Guardian's keys are always JSON
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			keys, err := guardianKeys(config, "")
			if err != nil {
				return badInput(err)
			}
			return printJSON(keys)
		}
		k := findKey(config, args[0])
		if k == nil || k.Public == nil {
			return fmt.Errorf("no agent has a public key %q; see `guardian keys list`", args[0])
		}
		public := base64.StdEncoding.EncodeToString(k.Public)
		if *asJSON {
			return printJSON(map[string]string{"key_id": k.ID, "algorithm": k.Algorithm, "public_key": public})
		}
		say("%s", public)
		return nil
	}
	return cmd
}

func keysEnvCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{Use: "env [ID]", Short: "Print a key, secret included, as the variables that ACS clients read", Args: cobra.MaximumNArgs(1)}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) == 1 && findKey(config, args[0]) == nil {
			return fmt.Errorf("there is no key %q; see `guardian keys list`", args[0])
		}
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
	if k.Answer != "" {
		variables = append(variables, [2]string{"ACS_RESPONSE_ALGORITHMS", k.Answer})
	}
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
		own, err := config.Keys().Identity()
		if err != nil && !errors.Is(err, keyring.ErrNoIdentity) {
			return badInput(err)
		}
		var listed []listedKey
		for _, k := range keys {
			k.Secret = nil
			if at, err := time.Parse(time.RFC3339, revoked[k.ID]); err == nil {
				k.Revoked = at
			}
			listed = append(listed, listedKey{k, "agent", k.Status(time.Now()), cmp.Or(k.File(), "environment")})
		}
		for _, s := range own {
			k := &keyring.Key{ID: s.ID, Algorithm: acs.MLDSA65, NotBefore: s.NotBefore, NotAfter: own.NotAfter(s), Revoked: s.Revoked}
			listed = append(listed, listedKey{k, "signing", strings.Replace(k.Status(time.Now()), "expired", "retired", 1), s.File()})
		}
		if *asJSON {
			return printJSON(listed)
		}
		var rows [][]string
		for _, k := range listed {
			rows = append(rows, k.row())
		}
		return printTable("ID ALGORITHM STATE AGENTS FROM UNTIL SOURCE", rows)
	}
	return cmd
}

type listedKey struct {
	*keyring.Key
	Use    string `json:"use"`
	State  string `json:"state"`
	Source string `json:"source"`
}

func (k listedKey) row() []string {
	date := func(t time.Time) string {
		if t.IsZero() {
			return "-"
		}
		return t.Format(time.RFC3339)
	}
	agents := cmp.Or(strings.Join(k.Agents, ","), "any")
	if k.Use == "signing" {
		agents = "(signing)"
	}
	return []string{k.ID, k.Algorithm, k.State, agents, date(k.NotBefore), date(k.NotAfter), k.Source}
}

func isNoStore(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, store.ErrNotMigrated)
}

func revocations(ctx context.Context, config *settings.Settings) (map[string]string, error) {
	s, err := store.Open(ctx, config.Store())
	if isNoStore(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer s.Close()
	return s.Facts(ctx, store.Revocation)
}
